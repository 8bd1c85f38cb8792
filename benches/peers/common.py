"""What the CPU and GPU comparisons share: the cases, timing, larmor's side, and the table."""

import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence

Seconds = dict[str, float]

# The batch and the transformed lengths, as in benches/report.
FFTS: list[tuple[int, tuple[int, ...]]] = [
    (64, (256, 256)),
    (64, (320, 320)),
    (32, (640, 368)),
    (64, (230, 180)),
    (1, (128, 128, 128)),
    (1, (1 << 22,)),
]


def fft_name(lengths: Sequence[int]) -> str:
    return "fft " + "x".join(map(str, lengths))


def real_fft_name(lengths: Sequence[int]) -> str:
    return "r" + fft_name(lengths)


def median_seconds(work: Callable[[], object], timed_seconds: float = 1.0) -> float:
    """The median of the runs that fill `timed_seconds`, and of at least three, after a warm-up."""
    work()
    seconds: list[float] = []
    while len(seconds) < 3 or sum(seconds) < timed_seconds:
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def parse_figure(line: str) -> Seconds:
    """The figure of a line `name<TAB>seconds`. A remark, which starts with `#`, or any other line has none."""
    name, _, value = line.partition("\t")
    try:
        seconds = float(value)
    except ValueError:
        return {}
    if name.startswith("#") or not 0 < seconds < math.inf:
        return {}
    return {name: seconds}


def larmor_seconds(command: Sequence[str]) -> tuple[str, Seconds]:
    """The device's name and the times that benches/report prints. Echoed, so that a time limit loses none."""
    printed = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as report:
        for line in report.stdout or ():
            print(line, end="", file=sys.stderr, flush=True)
            printed.append(line.rstrip())
    if report.returncode != 0:
        raise subprocess.CalledProcessError(report.returncode, command)

    times: Seconds = {}
    for line in printed:
        times |= parse_figure(line)
    return printed[0].removeprefix("# "), times


def milliseconds(seconds: float) -> str:
    """Two decimals, or as many as three significant digits need."""
    value = 1000 * seconds
    decimals = max(2, 2 - math.floor(math.log10(value)))
    return f"{value:.{decimals}f}"


def speed_up(name: str, own: Seconds, rivals: Sequence[Seconds]) -> str:
    """The fastest rival's time for the work `name` over `own`'s. Empty if either is missing."""
    others = [times[name] for times in rivals if name in times]
    if name not in own or not others:
        return ""
    return f"{min(others) / own[name]:.2f}"


def table(columns: dict[str, Seconds], ratios: dict[str, list[Seconds]]) -> str:
    """Milliseconds in Markdown, with a row for any work that a column has.

    Each of `ratios` adds a column: the time of the fastest in its list over that of the first column.
    """
    own = next(iter(columns.values()))
    names = dict.fromkeys(name for times in columns.values() for name in times)

    rows = [["work", *columns, *ratios], ["---"] + ["---:"] * (len(columns) + len(ratios))]
    for name in names:
        cells = [milliseconds(times[name]) if name in times else "" for times in columns.values()]
        speed_ups = [speed_up(name, own, rivals) for rivals in ratios.values()]
        rows.append([name, *cells, *speed_ups])
    return "\n".join("| " + " | ".join(row) + " |" for row in rows)


def print_table(ours: dict[str, Seconds], peers: dict[str, Seconds]) -> None:
    """Milliseconds in Markdown. The last column is the fastest peer's time over that of the first of `ours`."""
    print(table(ours | peers, {"speed-up": list(peers.values())}))
