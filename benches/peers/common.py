"""What the CPU and GPU comparisons share: the cases, timing, larmor's side, and the table."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence

Seconds = dict[str, float]

# The batch and the transformed lengths, as in benches/report.rs.
FFTS: list[tuple[int, tuple[int, ...]]] = [
    (64, (256, 256)),
    (64, (320, 320)),
    (32, (640, 368)),
    (64, (230, 180)),
    (1, (128, 128, 128)),
]


def fft_name(lengths: Sequence[int]) -> str:
    return "fft " + "x".join(map(str, lengths))


def median_seconds(work: Callable[[], object]) -> float:
    """The median of a second's runs, and of at least three, after a warm-up."""
    work()
    seconds: list[float] = []
    while len(seconds) < 3 or sum(seconds) < 1:
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def larmor_seconds(command: Sequence[str]) -> tuple[str, Seconds]:
    """The device's name and the times that benches/report.rs prints. Echoed, so that a time limit loses none."""
    printed = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as report:
        for line in report.stdout or ():
            print(line, end="", file=sys.stderr, flush=True)
            printed.append(line.rstrip())
    if report.returncode != 0:
        raise subprocess.CalledProcessError(report.returncode, command)
    heading, *lines = printed
    return heading.removeprefix("# "), {name: float(value) for name, value in (line.split("\t") for line in lines)}


def print_table(ours: dict[str, Seconds], peers: dict[str, Seconds]) -> None:
    """Milliseconds in Markdown. The last column is the fastest peer's time over that of the first of `ours`."""
    columns = ours | peers
    print("| work | " + " | ".join(columns) + " | speed-up |")
    print("| --- |" + " ---: |" * (len(columns) + 1))
    for name, own in next(iter(ours.values())).items():
        cells = [f"{1000 * times[name]:.2f}" if name in times else "" for times in columns.values()]
        others = [times[name] for times in peers.values() if name in times]
        print(f"| {name} | " + " | ".join(cells) + (f" | {min(others) / own:.2f} |" if others else " | |"))
