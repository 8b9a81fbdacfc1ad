"""What labelling platforms need of the coordinator."""
