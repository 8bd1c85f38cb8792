"""Times larmor on a GPU beside CuPy and PyTorch, where they are installed. Needs only Python itself otherwise.

Each side has a process and a time limit of its own. The status is 1 if larmor failed; a peer or a sweep may.
"""

import argparse
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import iterative
import peer
import sides
from common import Seconds, table

LARMOR = "larmor"
UNCHECKED = "larmor, unchecked"
KERNEL_TIMES = "larmor, kernel times"
PYTORCH = "PyTorch"
CUPY = "CuPy"
GRAPH = "PyTorch graph"

# The most that a side may take, as a share of the whole time. They add up to more than 1, since few use theirs.
SHARES = {LARMOR: 0.27, PYTORCH: 0.2, GRAPH: 0.15, CUPY: 0.25, KERNEL_TIMES: 0.1, UNCHECKED: 0.2}
# The same for a sweep, or for one group of rows.
SHORT_SHARE = 0.06
# A peer's case that takes this share of the peer's time has hung.
CASE_SHARE = 0.4
PEER_ATTEMPTS = 4

# The starts of the names of larmor's rows.
ITERATIVE_GROUPS = ["SENSE", "wavelet", "cine", "radial"]
GROUPS_WITH_TARGETS = [*ITERATIVE_GROUPS, "fft", "rfft", "expression", "upload", "vector", "filter", "matrices"]
# For the work whose names start with each key, the options that are tried in place of the defaults.
SWEEPS = {
    "expression": ["--expression-threads 64", "--expression-threads 128"],
    "cine": ["--fft-threads 64", "--fft-threads 256", "--fft-lines 8"],
    "fft": ["--fft-threads 64", "--fft-threads 256", "--fft-threads 512", "--fft-lines 8", "--fft-lines 32"],
}


class Comparison:
    """The figures so far, and the time that is left for more."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.deadline = time.monotonic() + options.seconds
        self.columns: defaultdict[str, Seconds] = defaultdict(dict)
        self.devices: dict[str, str] = {}
        self.failures: dict[str, str] = {}

    def run(self, label: str, command: Sequence[str], limit: float) -> sides.Outcome:
        """Adds the figures of `command` to the column `label`."""
        outcome = sides.run(label, command, min(limit, self.deadline - time.monotonic()))
        self.columns[label] |= outcome.seconds
        if outcome.device is not None:
            self.devices[label] = outcome.device
        if outcome.failure is not None:
            print(f"[{label}] {outcome.failure}", flush=True)
            self.failures.setdefault(label, outcome.failure)

        # Written after each side, in case this process is the next to be stopped.
        if self.options.tables is not None:
            self.options.tables.write_text(self.tables())
        return outcome

    def run_larmor(self, label: str, arguments: Sequence[str], share: float) -> None:
        command = [self.options.report, self.options.device, "--mib", str(self.options.mib), *arguments]
        self.run(label, command, share * self.options.seconds)

    def run_peer(self, label: str, library: str, names: list[str]) -> None:
        """A failed case can end the process or spoil its CUDA context, so the later ones get a new process."""
        limit = SHARES[label] * self.options.seconds
        deadline = time.monotonic() + limit
        command = [sys.executable, "-B", "-u", peer.__file__, library, str(self.options.mib), str(CASE_SHARE * limit)]
        for _ in range(PEER_ATTEMPTS):
            outcome = self.run(label, [*command, *names], deadline - time.monotonic())
            missing = [name for name in names if name not in outcome.seconds]
            names = missing[1:]
            if outcome.device is None or not names:
                return

    def recover_larmor_rows(self) -> None:
        """Times, each alone, the groups of rows that larmor's first run did not reach."""
        for group in GROUPS_WITH_TARGETS:
            if not any(name.startswith(group) for name in self.columns[LARMOR]):
                self.run_larmor(LARMOR, ["--only", group], SHORT_SHARE)

    def run_larmor_variants(self) -> None:
        only_iterative = [word for group in ITERATIVE_GROUPS for word in ("--only", group)]
        self.run_larmor(KERNEL_TIMES, ["--kernel-times", *only_iterative], SHARES[KERNEL_TIMES])
        self.run_larmor(UNCHECKED, ["--unchecked"], SHARES[UNCHECKED])
        for group, choices in SWEEPS.items():
            for choice in choices:
                self.run_larmor(choice, ["--only", group, *choice.split()], SHORT_SHARE)

    def main_table(self) -> str:
        columns = {label: self.columns[label] for label in (LARMOR, UNCHECKED, CUPY, PYTORCH, GRAPH)}
        ratios = {"speed-up, eager": [columns[CUPY], columns[PYTORCH]], "speed-up, graph": [columns[GRAPH]]}
        heading = (
            f"Milliseconds, at {self.options.mib} MiB an array. A speed-up is the faster peer's time over larmor's."
        )
        return f"{heading}\n\n{table(columns, ratios)}"

    def sweep_table(self) -> str:
        swept = {label: times for label, times in self.columns.items() if label.startswith("--") and times}
        if not swept:
            return ""
        default = {name: seconds for name, seconds in self.columns[LARMOR].items() if name.split()[0] in SWEEPS}
        ratios = {"best over default": list(swept.values())}
        return f"The same with other workgroups.\n\n{table({'default': default} | swept, ratios)}"

    def tables(self) -> str:
        devices = [f"- {label}: {self.devices[label]}" for label in (LARMOR, CUPY, PYTORCH) if label in self.devices]
        failures = [f"- {label} is incomplete: {failure}" for label, failure in self.failures.items()]
        parts = ["\n".join(devices), self.main_table(), self.sweep_table(), "\n".join(failures)]
        return "\n\n".join(part for part in parts if part) + "\n"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--report", help="the executable of benches/report; without it, only the peers are timed")
    parser.add_argument("--device", default="gpu", help="larmor's device")
    parser.add_argument("--mib", type=int, default=1024, help="the size of an array")
    parser.add_argument("--seconds", type=float, default=460, help="the time for all sides together")
    parser.add_argument("--tables", type=Path, help="a file that gets the tables too")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    comparison = Comparison(options)

    # The sides that the targets need come first.
    if options.report is not None:
        comparison.run_larmor(LARMOR, [], SHARES[LARMOR])
    comparison.run_peer(PYTORCH, "pytorch", list(peer.cases(options.mib)))
    comparison.run_peer(GRAPH, "pytorch-graph", list(iterative.WORKLOADS))
    comparison.run_peer(CUPY, "cupy", list(peer.cupy_cases(options.mib)))

    # If larmor could not open its device, each further run would only fail or hang in the same way.
    if LARMOR in comparison.devices:
        if LARMOR in comparison.failures:
            comparison.recover_larmor_rows()
        comparison.run_larmor_variants()

    print(f"\n{comparison.tables()}")
    return int(any(label in comparison.failures for label in (LARMOR, UNCHECKED, KERNEL_TIMES)))


if __name__ == "__main__":
    sys.exit(main())
