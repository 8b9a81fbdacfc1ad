"""The benchmarks are too slow to run here, but they must keep up with the code."""

from importlib import import_module
from pathlib import Path

import pytest

from benchmarks.everything import registry, report
from benchmarks.everything.meter import Cost
from whichnext import wiring
from whichnext.shared.settings import Settings

ROOT = Path(__file__).parent.parent


def test_every_benchmark_can_be_imported():
    for peer in ("skactiveml", "cleanlab", "cyvlfeat", "transformers", "torch", "distributed"):
        pytest.importorskip(peer, reason="needs all that .ci/run installs")
    files = [path for path in (ROOT / "benchmarks").rglob("*.py") if not path.name.startswith("__")]
    assert [import_module(".".join(path.relative_to(ROOT).with_suffix("").parts)) for path in files]


def test_every_route_command_and_client_call_is_timed_by_a_case(tmp_path):
    settings = Settings(data=tmp_path)
    with wiring.coordinator(settings) as coordinator:
        routes = registry.routes(wiring.public_app(coordinator, settings).openapi())
    covered = {name for case in registry.every_case() for name in case.covers}
    assert covered == routes | registry.commands() | registry.calls()


def test_a_cost_is_flagged_once_it_outgrows_the_job():
    small = Cost(job=100, cpu=0.1, megabytes=10, statements=20)
    assert report.flags(small, Cost(job=1000, cpu=1, megabytes=100, statements=30)) == []
    assert report.flags(small, Cost(job=1000, cpu=10, statements=1000, longest_write=2)) == [
        "CPU outgrows the job",
        "SQL outgrows the job",
        "SQL for each item",
        "a write of over 1 s",
    ]
