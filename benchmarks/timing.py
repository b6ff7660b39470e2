"""Times a baseline and clinvqa in turn, so that both meet the same machine."""

import ctypes
import platform
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from threading import Event, Thread

import psutil
import torch

HEADER = "| Work | Against | Its time, s | clinvqa, s | Ratio | Target | Extra memory, GB |\n" + "|---" * 7 + "|"


@dataclass
class Race:
    work: str
    against: str
    baseline: Callable[[], object]
    ours: Callable[[], object]
    target: str = ""
    repeats: int = 5  # after a turn that warms up and measures memory; with 0, that turn is timed
    frames: int = 0  # how many video frames one call answers

    def run(self) -> str:
        """A table row: each side's median with its range, the ratio of the medians, and each side's peak memory."""
        first: list[float] = []
        memory = [peak_memory(lambda side=side: first.append(seconds(side))) for side in (self.baseline, self.ours)]
        turns = [(seconds(self.baseline), seconds(self.ours)) for _ in range(self.repeats)] or [first]
        theirs, ours = zip(*turns, strict=True)
        ratio = f"{statistics.median(theirs) / statistics.median(ours):.2f}×"
        if self.frames:
            ratio += f", {self.frames / statistics.median(ours):.1f} frames/s"
        cells = [self.work, self.against, spread(theirs), spread(ours), ratio, self.target]
        return f"| {' | '.join(cells)} | {memory[0] / 1e9:.2f}, {memory[1] / 1e9:.2f} |"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def spread(times: tuple[float, ...]) -> str:
    return f"{statistics.median(times):.3g} ({min(times):.3g}–{max(times):.3g})"


def peak_memory(work: Callable[[], object]) -> int:
    """The most bytes that the work adds to what is held already: on the GPU if there is one, else with subprocesses."""
    if torch.cuda.is_available():
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        work()
        return torch.cuda.max_memory_allocated() - before
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)  # or the work would fit unseen into memory that earlier work has freed
    samples, done = [resident()], Event()

    def watch() -> None:
        while not done.wait(0.05 if len(samples) < 200 else 2):  # looking costs time, so long work is seldom looked at
            samples.append(resident())

    Thread(target=watch, daemon=True).start()
    work()
    done.set()
    return max(*samples, resident()) - samples[0]


def resident() -> int:
    own = psutil.Process()
    return sum(
        process.info["memory_info"].rss
        for process in psutil.process_iter(["ppid", "memory_info"])
        if own.pid in (process.pid, process.info["ppid"]) and process.info["memory_info"]
    )
