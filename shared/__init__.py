"""What every service may use: contracts, the artifact store, settings and errors."""
