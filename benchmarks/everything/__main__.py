"""Times every route, command and client call on a small and a large input, and prints a Markdown table."""

import argparse
import re
import shutil
import sys
import tempfile
import traceback
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.everything import report
from benchmarks.everything.bench import Bench
from benchmarks.everything.registry import every_case

SIZES = ("small", "large")


def built(scene, size, keep):
    folder = keep / f"{scene.__name__}-{size}"
    if not (folder / "built").exists():
        print(f"Building {folder.name}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        for name in ("files", "scratch"):
            (folder / name).mkdir(parents=True)
        with Bench(size == "large", folder / "data", folder / "files", folder / "scratch") as bench:
            bench.start()
            scene(bench)
            bench.settle()
        (folder / "built").touch()
    return folder


@contextmanager
def on_a_copy(folder, size):
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        data = shutil.copytree(folder / "data", Path(scratch, "data"))
        with Bench(size == "large", data, folder / "files", Path(scratch)) as bench:
            bench.start()
            yield bench


def run(cases, folder, size):
    """Yields each row's name and cost, or None for a case that failed. All the cases have the same scene."""
    with ExitStack() as stack:
        bench = None
        for case in sorted(cases, key=lambda case: case.spoils):
            print(f"{case.name}, {size}", file=sys.stderr)
            bench = bench or stack.enter_context(on_a_copy(folder, size))
            bench.settle()
            bench.costs, failed = {}, False
            try:
                case.run(bench)
                yield from ((f"{case.name}: {step}".removesuffix(": "), cost) for step, cost in bench.costs.items())
            except Exception:
                traceback.print_exc()
                yield case.name, None
                failed = True
            if case.spoils or failed:
                stack.close()
                bench = None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="A pattern, looked for in each case's name, scene and coverage.")
    parser.add_argument("--size", choices=SIZES, help="By default, both.")
    parser.add_argument("--keep", type=Path, help="Keep the built data folders here, and reuse them.")
    options = parser.parse_args()
    by_scene, failures = defaultdict(list), []
    for case in every_case():
        if any(re.search(options.only, text) for text in (case.name, case.scene.__name__, *case.covers)):
            by_scene[case.scene].append(case)
    if not by_scene:
        parser.error(f"no case matches {options.only!r}")
    print(report.HEADER)
    with tempfile.TemporaryDirectory() as temporary:
        keep = (options.keep or Path(temporary)).resolve()
        for scene, cases in by_scene.items():
            costs = defaultdict(dict)
            for size in [options.size] if options.size else SIZES:
                for name, cost in run(cases, built(scene, size, keep), size):
                    if cost:
                        costs[name][size] = cost
                    else:
                        failures.append(f"{name} ({size})")
            for name, both in costs.items():
                print(*report.rows(name, both), sep="\n", flush=True)
    if failures:
        sys.exit(f"Failed: {', '.join(failures)}")


if __name__ == "__main__":
    main()
