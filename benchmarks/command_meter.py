"""What a job costs this process and all that it starts, for commands.py."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import psutil

_SECONDS_BETWEEN_LOOKS = 0.05


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float  # the peak of resident memory, beyond what the processes held before

    def __str__(self) -> str:
        return f"{self.wall:9.2f}{self.cpu:7.2f}{self.megabytes:6.0f}"


HEADINGS = f"{'wall':>9}{'CPU':>7}{'MB':>6}"


def measure(job: Callable[[], object]) -> Cost:
    done, held = threading.Event(), _resident_bytes()
    wall, cpu = time.perf_counter(), _cpu_seconds()
    with ThreadPoolExecutor() as pool:
        watching = pool.submit(_watch_memory, done)
        try:
            job()
        finally:
            done.set()
    peak, own_cpu = watching.result()
    return Cost(time.perf_counter() - wall, _cpu_seconds() - cpu - own_cpu, max(peak - held, 0) / 1e6)


def _watch_memory(done: threading.Event) -> tuple[int, float]:
    """Return the most bytes that the processes held together, and the CPU seconds that the watching took."""
    peak = 0
    while not done.wait(_SECONDS_BETWEEN_LOOKS):
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, _resident_bytes())
    return peak, time.thread_time()


def _resident_bytes() -> int:
    return sum(process.memory_info().rss for process in _processes())


def _cpu_seconds() -> float:
    """Each process counts its own time, and that of its children that have ended."""
    return sum(sum(process.cpu_times()[:4]) for process in _processes())


def _processes() -> list[psutil.Process]:
    own = psutil.Process()
    return [own, *own.children(recursive=True)]
