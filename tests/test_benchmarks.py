"""The benchmarks are too slow to run here, but they must keep up with the code."""

from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def test_every_benchmark_can_be_imported():
    for peer in ("skactiveml", "cleanlab", "cyvlfeat", "transformers", "torch", "distributed"):
        pytest.importorskip(peer, reason="needs all that .ci/run installs")
    files = [path for path in (ROOT / "benchmarks").rglob("*.py") if not path.name.startswith("__")]
    assert [import_module(".".join(path.relative_to(ROOT).with_suffix("").parts)) for path in files]
