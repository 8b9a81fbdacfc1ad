"""Compiling a tower once into the cache: calibrate, round to int8, and check it on this machine."""

import json
import logging
import os
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock

from whichnext.services.feature_extraction.precision import FLOAT, INT8
from whichnext.services.feature_extraction.vit.assembly import Range, write_graph
from whichnext.services.feature_extraction.vit.graph import GRAPH_FILE, INPUT, WEIGHTS_FILE, Session, open_session
from whichnext.services.feature_extraction.vit.tower import Tower
from whichnext.shared.arrays import Array, unit
from whichnext.shared.files import whole_file

log = logging.getLogger(__name__)

MIN_COSINE = 0.97
_RECORD = "compiled.json"


@dataclass(frozen=True)
class Samples:
    calibration: list[Array]
    check: list[Array]


@dataclass(frozen=True)
class Compiled:
    folder: Path
    precision: str


def compiled(tower: Tower, folder: Path, samples: Callable[[], Samples] | None) -> Compiled:
    """The graph in `folder`, built first unless a whole one is there. Without samples, the float graph."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f"{folder.name}.lock")):
        record = folder / _RECORD
        if not record.exists() or json.loads(record.read_text())["sizes"] != _sizes(folder):
            log.info("Compiling %s for this machine, once", folder.name)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            precision = _build(tower, folder, samples() if samples else None)
            for name in (GRAPH_FILE, WEIGHTS_FILE):
                with (folder / name).open("r+b") as written:
                    os.fsync(written.fileno())
            with whole_file(record) as file:
                file.write(json.dumps({"precision": precision, "sizes": _sizes(folder)}).encode())
        return Compiled(folder, json.loads(record.read_text())["precision"])


def run(session: Session, value: Array) -> Array:
    return np.asarray(session.run(None, {INPUT: value})[0][0])


def _sizes(folder: Path) -> list[int]:
    return [path.stat().st_size for path in (folder / GRAPH_FILE, folder / WEIGHTS_FILE) if path.exists()]


def _build(tower: Tower, folder: Path, samples: Samples | None) -> str:
    if samples is None:
        write_graph(tower, folder)
        return FLOAT
    write_graph(tower, folder, probes=True)
    ranges, exact = _calibrate(folder, samples)
    write_graph(tower, folder, ranges)
    rounded = _vectors(open_session(folder), samples.check)
    cosine = float(np.sum(unit(exact[:, : tower.width]) * unit(rounded[:, : tower.width]), axis=1).mean())
    if cosine >= MIN_COSINE:
        return INT8
    log.warning("int8 reaches a cosine of only %.3f on this processor; using the slower float graph", cosine)
    write_graph(tower, folder)
    return FLOAT


def _vectors(session: Session, values: list[Array]) -> Array:
    with ThreadPoolExecutor(2) as pool:
        return np.stack(list(pool.map(lambda value: run(session, value), values)))


def _calibrate(folder: Path, samples: Samples) -> tuple[list[Range], Array]:
    """Every linear layer's input range, and the exact vectors of the check samples."""
    session = open_session(folder, brief=True)

    def measure(value: Array) -> list[Array]:
        probes = session.run(None, {INPUT: value})[1:]
        return [np.stack([tokens[0].min(0), tokens[0].max(0), tokens[0].mean(0)]) for tokens in probes]

    with ThreadPoolExecutor(2) as pool:
        by_layer = [np.stack(seen) for seen in zip(*pool.map(measure, samples.calibration), strict=True)]
    ranges = [Range(seen[:, 0].min(0), seen[:, 1].max(0), seen[:, 2].mean(0)) for seen in by_layer]
    return ranges, _vectors(session, samples.check)
