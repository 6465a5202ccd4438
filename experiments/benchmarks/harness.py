"""Timing and memory for one case. Each benchmark module offers ``cases(size)``."""

import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

Size = Literal["small", "usual", "large"]
SIZES: tuple[Size, ...] = ("small", "usual", "large")
Value = TypeVar("Value")

_CHILD_PEAK = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def pick(size: Size, small: Value, usual: Value, large: Value) -> Value:
    """The value for this size. Large is ten times usual."""
    return (small, usual, large)[SIZES.index(size)]


@dataclass(frozen=True)
class Command:
    """A program to time from start to exit."""

    arguments: Sequence[str]

    def __call__(self) -> None:
        subprocess.run(self.arguments, check=True, capture_output=True)


@dataclass(frozen=True)
class Case:
    """One feature on one input, beside a peer or a floor."""

    feature: str
    data: str
    ours: Callable[[], Any]
    peer_name: str
    peer: Callable[[], Any]
    peer_share: float = 1.0
    """The share of the rows that the peer does, where all would take hours; its time is scaled."""


def seconds(work: Callable[[], Any], budget: float = 1.0) -> float:
    """The best of as many runs as fit the budget: five at least, unless they take ten budgets."""
    times: list[float] = []
    while len(times) < 200 and sum(times) < (budget if len(times) >= 5 else 10 * budget):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_megabytes(work: Callable[[], Any]) -> float:
    """What a call allocates at its peak, its result included; for a command, resident memory."""
    if isinstance(work, Command):
        launcher = [sys.executable, "-c", _CHILD_PEAK, *work.arguments]
        peak = int(subprocess.run(launcher, check=True, capture_output=True).stdout)
        return peak / (1e6 if sys.platform == "darwin" else 1e3)
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
