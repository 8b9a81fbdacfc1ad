"""How long backing up a served project and restoring it take, and how much memory."""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks import rounds, server, synthetic


def measure(*arguments):
    started, resident, cpu = time.perf_counter(), 0, 0
    process = psutil.Popen([sys.executable, "-m", "whichnext", *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            resident, cpu = max(resident, process.memory_info().rss), sum(process.cpu_times()[:2])
        time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"{arguments[0]} failed")
    seconds = time.perf_counter() - started
    print(f"{arguments[0]}: {seconds:.1f} s, {cpu:.1f} s of CPU, resident at most {resident / 1e6:.0f} MB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", choices=rounds.SIZES)
    with tempfile.TemporaryDirectory() as folder, server.serve() as running, running.client() as http:
        synthetic.fill(http, *rounds.SIZES[parser.parse_args().size])
        server.next_ids(http, 10)
        command, backup = running.process.cmdline(), Path(folder, "backup")
        measure("backup", backup, "--data", command[command.index("--data") + 1])
        print(f"it takes {sum(path.stat().st_size for path in backup.rglob('*')) / 1e6:.0f} MB")
        measure("restore", backup, "--data", Path(folder, "restored"))


if __name__ == "__main__":
    main()
