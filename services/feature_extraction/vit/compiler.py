"""Compiling a tower once into the cache: calibrate, round to int8, and check it on this machine."""

import json
import logging
import shutil
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock

from whichnext.services.feature_extraction.precision import FLOAT, INT8, MERGED
from whichnext.services.feature_extraction.vit import writing
from whichnext.services.feature_extraction.vit.assembly import write_graph
from whichnext.services.feature_extraction.vit.fingerprints import checksum
from whichnext.services.feature_extraction.vit.graph import GRAPH_FILE, INPUT, WEIGHTS_FILE, Session, open_session
from whichnext.services.feature_extraction.vit.smoothing import Range, Ranges
from whichnext.services.feature_extraction.vit.tower import Linear, Tower
from whichnext.shared.arrays import Array, unit
from whichnext.shared.errors import DiskFull, Unavailable
from whichnext.shared.files import NO_ROOM

log = logging.getLogger(__name__)

MIN_COSINE = 0.97
_RECORD = "compiled.json"


@dataclass(frozen=True)
class Samples:
    calibration: list[Array]
    check: list[Array]
    written: Sequence[tuple[Array, Array]] = ()  # pictures with words, and where those are


@dataclass(frozen=True)
class Compiled:
    folder: Path
    precision: str


def compiled(tower: Tower, folder: Path, samples: Callable[[], Samples] | None) -> Compiled:
    """The graph in `folder`, built first unless a whole one is there. Without samples, the float graph."""
    if found := _whole(folder):
        return found
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f"{folder.name}.lock")):
            return _whole(folder) or _compile(tower, folder, samples)
    except OSError as error:
        if error.errno in NO_ROOM:
            raise DiskFull.under(f"the cache, where {folder} needs up to 400 MB,") from error
        raise Unavailable(f"Could not compile into {folder} ({error}). Name a writable folder with --cache.") from error


def run(session: Session, value: Array) -> Array:
    return np.asarray(session.run(None, {INPUT: value})[0][0])


def _whole(folder: Path) -> Compiled | None:
    with suppress(OSError):
        record = (folder / _RECORD).read_bytes()
        state = _state(folder)
        for precision in (MERGED, INT8, FLOAT):
            if record == _record(precision, state):
                return Compiled(folder, precision)
    return None


def _state(folder: Path) -> dict[str, object]:
    files = folder / GRAPH_FILE, folder / WEIGHTS_FILE
    return {"sizes": [path.stat().st_size for path in files], "checksums": [*map(checksum, files)]}


def _record(precision: str, state: dict[str, object]) -> bytes:
    return json.dumps({"precision": precision, **state}).encode()


def _compile(tower: Tower, folder: Path, samples: Callable[[], Samples] | None) -> Compiled:
    log.info("Compiling %s for this machine, once", folder.name)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(exist_ok=True)
    try:
        precision = _build(tower, folder, samples() if samples else None)
        # Nothing needs syncing: files that a power cut leaves incomplete do not match their record.
        (folder / _RECORD).write_bytes(_record(precision, _state(folder)))
    except Exception:
        shutil.rmtree(folder, ignore_errors=True)  # gives back the room
        raise
    return Compiled(folder, precision)


def _build(tower: Tower, folder: Path, samples: Samples | None) -> str:
    if samples is None:
        write_graph(tower, folder)
        return FLOAT
    write_graph(tower, folder, probes=True)
    ranges, exact = _calibrate(folder, samples)
    if not np.isfinite(exact).all():
        raise Unavailable(
            f"The weights of {folder.name} give NaN, so they are damaged. Replace them with a whole copy."
        )
    probes = _writing_probes(folder, samples, tower.shortcuts.merges) if tower.shortcuts else None
    write_graph(tower, folder, ranges, probes)
    rounded = _vectors(open_session(folder), samples.check)
    cosine = float(np.sum(unit(exact[:, : tower.width]) * unit(rounded[:, : tower.width]), axis=1).mean())
    if cosine >= MIN_COSINE:
        return MERGED if tower.shortcuts else INT8
    log.warning("int8 reaches a cosine of only %.3f on this processor; using the slower float graph", cosine)
    write_graph(tower, folder)
    return FLOAT


def _writing_probes(folder: Path, samples: Samples, blocks: Collection[int]) -> dict[int, Linear]:
    """For each of the blocks, on the input of its MLP."""
    if not blocks:
        return {}
    session = open_session(folder, brief=True)
    probes = session.get_outputs()[1 + Ranges._fields.index("expand") :: len(Ranges._fields)]
    names, (pictures, covered) = [probes[block].name for block in blocks], zip(*samples.written, strict=True)
    with ThreadPoolExecutor(2) as pool:
        by_block = zip(*pool.map(lambda pixels: session.run(names, {INPUT: pixels}), pictures), strict=True)
    return {
        block: writing.probe(np.vstack(seen), np.array(covered)) for block, seen in zip(blocks, by_block, strict=True)
    }


def _vectors(session: Session, values: list[Array]) -> Array:
    with ThreadPoolExecutor(2) as pool:
        return np.stack(list(pool.map(lambda value: run(session, value), values)))


def _calibrate(folder: Path, samples: Samples) -> tuple[list[Ranges], Array]:
    """Every linear layer's input range, and the exact vectors of the check samples."""
    session = open_session(folder, brief=True)

    def measure(value: Array) -> list[Array]:
        probes = session.run(None, {INPUT: value})[1:]
        return [np.stack([tokens[0].min(0), tokens[0].max(0), tokens[0].mean(0)]) for tokens in probes]

    with ThreadPoolExecutor(2) as pool:
        by_layer = [np.stack(seen) for seen in zip(*pool.map(measure, samples.calibration), strict=True)]
    ranges = [Range(seen[:, 0].min(0), seen[:, 1].max(0), seen[:, 2].mean(0)) for seen in by_layer]
    return [Ranges(*ranges[start : start + 4]) for start in range(0, len(ranges), 4)], _vectors(session, samples.check)
