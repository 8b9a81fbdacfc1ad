"""What a process is told when it starts."""

import secrets
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs
from filelock import FileLock

from whichnext.shared.errors import Invalid
from whichnext.shared.files import whole_file

DEFAULT_ENCODER = "siglip2-base"
DEFAULT_PROJECT = "default"


@dataclass(frozen=True)
class Settings:
    data: Path = field(default_factory=lambda: platformdirs.user_data_path("whichnext", appauthor=False))
    cache: Path = field(default_factory=lambda: platformdirs.user_cache_path("whichnext", appauthor=False))
    weights: Path | None = None
    device: str = "auto"
    runtime: str = "auto"
    cores: int | None = None
    encoder: str = DEFAULT_ENCODER
    host: str = "127.0.0.1"
    allow_host: tuple[str, ...] = ()
    allow_root: tuple[Path | str, ...] = ()  # folders and s3:// prefixes
    public_url: str | None = None
    token: str | None = field(default=None, repr=False)
    metrics_token: str | None = field(default=None, repr=False)
    database_url: str | None = field(default=None, repr=False)
    store_url: str | None = None
    store_cache_gb: float = 10
    feature_extraction_url: str | None = None
    model_training_url: str | None = None
    query_strategy_url: str | None = None
    dask_url: str | None = None
    dask_ca: str | None = None
    dask_cert: str | None = None
    dask_key: str | None = None

    def own_data(self) -> Path:
        """The data folder, created so that only its owner can enter."""
        self.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.data.resolve()

    def database(self) -> str:
        return self.database_url or f"sqlite:///{self.own_data() / 'whichnext.db'}"

    def store(self) -> str:
        return self.store_url or (self.data.resolve() / "store").as_uri()

    def secret(self) -> str:
        """The token: the one given, or one made on first use and kept in the data folder."""
        token = (self.token or self._kept_token()).strip()
        if not (token and token.isascii() and token.isprintable()):
            raise Invalid("The token must be printable ASCII and not empty. Set WHICHNEXT_TOKEN to another.")
        return token

    def _kept_token(self) -> str:
        path = self.own_data() / "token"
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                with whole_file(path, mode=0o600) as file:
                    file.write(secrets.token_urlsafe(32).encode())
        return path.read_text()
