"""Audits of a frozen model version, the automatic labels that they certify, and advice on when to stop."""
