"""Options that several commands take. Each is also a WHICHNEXT_* variable."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from whichnext.shared import limits

if TYPE_CHECKING:
    from whichnext.shared.settings import Settings


def option(name: str, text: str, **more: Any) -> Any:
    return typer.Option(f"--{name}", envvar=f"WHICHNEXT_{name.upper().replace('-', '_')}", help=text, **more)


def _roots(context: typer.Context, roots: list[str] | None) -> list[str]:
    """In the variable they are separated as in PATH, where the colon of s3:// separates nothing."""
    if (source := context.get_parameter_source("allow_root")) and source.name == "ENVIRONMENT":
        roots = [root for root in re.split(f"{os.pathsep}(?!//)", os.environ["WHICHNEXT_ALLOW_ROOT"]) if root]
    for root in roots or ():
        if not (root.startswith("s3://") or Path(root).is_dir()):
            raise typer.BadParameter(f"{root} is neither a folder that exists nor s3://bucket/prefix.")
    return roots or []


Data = Annotated[Path | None, option("data", "The data folder. By default, the user data folder.", file_okay=False)]
Cache = Annotated[
    Path | None, option("cache", "Where compiled encoders go. By default, the user cache.", file_okay=False)
]
Weights = Annotated[
    Path | None, option("weights", "Take model weights from here, never from the hub.", exists=True, file_okay=False)
]
Device = Annotated[str | None, option("device", "auto (default), cpu or cuda. cuda fails if there is no usable GPU.")]
Runtime = Annotated[str | None, option("runtime", "auto (default), onnx or torch, for the built-in transformers.")]
Encoder = Annotated[
    str | None,
    option("encoder", "siglip2-base (default), dinov2-small, dinov2-base, fisher, objects, hf:REPO; join with +."),
]
EncoderOption = Annotated[list[str] | None, option("encoder-option", "KEY=VALUE, such as precision=float.")]
Task = Annotated[str | None, option("task", "single (default): one class for each image. multi: any number of tags.")]
Project = Annotated[str, option("project", "The project's name.")]
Host = Annotated[str, option("host", "The address to listen on.")]
AllowRoot = Annotated[
    list[str] | None,
    option("allow-root", "A folder or s3:// prefix below which requests may name files.", callback=_roots),
]
AllowHost = Annotated[list[str] | None, option("allow-host", "A further host name to answer to.")]
PublicUrl = Annotated[str | None, option("public-url", "The start of image URLs, when behind a proxy.")]
LogFormat = Annotated[Literal["json", "text"], option("log-format", "The form of the log, on standard error.")]
MaxCalls = Annotated[
    int | None, option("max-calls", "A worker answers 429 to more calls at once.", min=1, max=limits.WORKER_CALLS)
]
Crop = Annotated[str | None, option("crop", "Look only at LEFT,TOP,RIGHT,BOTTOM, as shares of each picture.")]
Tiles = Annotated[str | None, option("tiles", "Also encode COLUMNSxROWS tiles, for small targets.")]

# These are secrets or may hold some, so they are kept out of process listings.
_ONLY_VARIABLES = (
    "token",
    "metrics_token",
    "database_url",
    "store_url",
    "feature_extraction_url",
    "model_training_url",
    "query_strategy_url",
    "dask_url",
    "dask_ca",
    "dask_cert",
    "dask_key",
)


def settings(**given: Any) -> "Settings":
    from whichnext.shared.settings import Settings

    given |= {name: os.environ.get(f"WHICHNEXT_{name.upper()}") for name in _ONLY_VARIABLES}
    if size := os.environ.get("WHICHNEXT_STORE_CACHE_GB"):
        if not re.fullmatch(r"[0-9]*\.?[0-9]+", size) or not float(size):
            raise typer.BadParameter(f"WHICHNEXT_STORE_CACHE_GB is {size!r}. Give a number above 0, such as 10.")
        given["store_cache_gb"] = float(size)
    values: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in given.items() if value
    }
    return Settings(**values)


def project_settings(**given: Any) -> dict[str, Any]:
    """The fields of a project's configuration that the command line set."""
    for name, separator in (("classes", ","), ("crop", ","), ("tiles", "x")):
        if given.get(name):
            given[name] = [part.strip() for part in given[name].split(separator) if part.strip()]
    if given.get("encoder_options"):
        given["encoder_options"] = pairs(given["encoder_options"])
    return {name: value for name, value in given.items() if value is not None}


def pairs(settings: list[str]) -> dict[str, Any]:
    return {key.strip(): value for key, _, value in (setting.partition("=") for setting in settings)}
