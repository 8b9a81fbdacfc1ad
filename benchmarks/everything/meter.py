"""What a stretch of work costs some processes."""

import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

from benchmarks.everything.launcher import LONGEST_WRITE, STATEMENTS

_SAMPLE_SECONDS = 0.02


@dataclass
class Cost:
    job: float = 1  # how much was asked for, in any unit that both sizes share
    seconds: float = 0
    cpu: float = 0  # of the server and of commands
    megabytes: float = 0  # their peak growth, without mapped files
    statements: float = 0  # with those by which an idle server looks for jobs
    longest_write: float = 0  # of the server, which every label would wait for
    caller_cpu: float = 0
    caller_megabytes: float = 0


class Watched:
    """One process. What it had used before `reset` does not count."""

    def __init__(self, process, counters=None, serves=False):
        self.process, self.counters, self.serves = process, counters, serves
        self.cpu = self.peak = self._cpu_before = self._memory_before = 0

    def reset(self):
        self._cpu_before, self._memory_before = self._now()
        self.cpu = self.peak = 0
        if self.counters is not None:
            self.counters[:] = 0

    def sample(self):
        with suppress(psutil.NoSuchProcess):
            cpu, memory = self._now()
            self.cpu, self.peak = cpu - self._cpu_before, max(self.peak, memory - self._memory_before)

    def _now(self):
        memory = self.process.memory_info()
        return sum(self.process.cpu_times()[:2]), (memory.rss - getattr(memory, "shared", 0)) / 1e6


@contextmanager
def metered(processes, job):
    """Yields a cost that is filled in at the end. Processes that join the list meanwhile count from their start."""
    cost, caller, stop = Cost(job), Watched(psutil.Process()), threading.Event()

    def sample():
        for watched in (caller, *processes):
            watched.sample()

    def keep_sampling():
        while not stop.wait(_SAMPLE_SECONDS):
            sample()

    for watched in (caller, *processes):
        watched.reset()
    (sampler := threading.Thread(target=keep_sampling)).start()
    started, cpu = time.perf_counter(), time.thread_time()
    try:
        yield cost
    finally:
        cost.seconds, cost.caller_cpu = time.perf_counter() - started, time.thread_time() - cpu
        stop.set()
        sampler.join()
    sample()
    cost.caller_megabytes = caller.peak
    cost.cpu, cost.megabytes = sum(p.cpu for p in processes), sum(p.peak for p in processes)
    cost.statements = sum(p.counters[STATEMENTS] for p in processes)
    cost.longest_write = max((p.counters[LONGEST_WRITE] for p in processes if p.serves), default=0)
