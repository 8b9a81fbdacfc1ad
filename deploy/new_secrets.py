"""Writes random secrets to the .env file that docker-compose.yml reads, where only its owner can see them."""

import os
import secrets
import sys
from pathlib import Path

NAMES = ("WHICHNEXT_TOKEN", "WHICHNEXT_METRICS_TOKEN", "POSTGRES_PASSWORD", "GRAFANA_PASSWORD")

path = Path(__file__).resolve().parent.parent / ".env"
try:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.writelines(f"{name}={secrets.token_hex(24)}\n" for name in NAMES)
except FileExistsError:
    sys.exit(f"{path} exists, and the database may depend on its password. It must set {', '.join(NAMES)}.")
print(f"Wrote {path}.")
