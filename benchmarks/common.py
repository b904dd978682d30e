"""What the benchmarks share. Each prints a Markdown table, under a line that names the machine."""

import os
import platform
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The shortest of some runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    name = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.processor())
    return f"{name}, {os.cpu_count()} cores"


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(machine(), end="\n\n")
    print("|", " | ".join(headings), "|\n|" + "---|" * len(headings))
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)


def ratio(work: str, ours: float, theirs: float) -> list[str]:
    return [work, f"{ours:,.3g} s", f"{theirs:,.0f} s" if theirs > 99 else f"{theirs:.3g} s", f"{theirs / ours:,.1f}×"]
