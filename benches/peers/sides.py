"""Runs one side of a comparison in a process of its own, and keeps whatever it printed before it ended."""

import contextlib
import subprocess
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from common import Seconds, parse_figure

# A process that is stuck in a driver may outlive being killed, and must not be waited for.
GRACE_SECONDS = 2


@dataclass
class Outcome:
    # From the first remark. None if the side never opened its device.
    device: str | None = None
    seconds: Seconds = field(default_factory=dict)
    # Why the side did not finish. None if it did.
    failure: str | None = None


def collect(label: str, lines: Iterable[str], outcome: Outcome) -> None:
    for line in lines:
        print(f"[{label}] {line.rstrip()}", flush=True)
        if outcome.device is None and line.startswith("# "):
            outcome.device = line.removeprefix("# ").strip()
        # A line without its end was cut short, perhaps within its number.
        if line.endswith("\n"):
            outcome.seconds |= parse_figure(line)


def wait_for(process: subprocess.Popen[str], limit: float) -> str | None:
    """Returns why `process` failed, or None. Kills it after `limit` seconds."""
    try:
        status = process.wait(limit)
    except subprocess.TimeoutExpired:
        process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(GRACE_SECONDS)
        return f"stopped after {limit:.0f} seconds"

    if status < 0:
        return f"killed by signal {-status}"
    if status > 0:
        return f"ended with status {status}"
    return None


def run(label: str, command: Sequence[str], limit: float) -> Outcome:
    """Runs `command` for at most `limit` seconds, and echoes each of its lines as it comes."""
    if limit <= 0:
        return Outcome(failure="no time was left")
    try:
        process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
        )
    except OSError as error:
        return Outcome(failure=f"could not start: {error}")

    outcome = Outcome()
    reader = threading.Thread(target=collect, args=(label, process.stdout, outcome), daemon=True)
    reader.start()
    outcome.failure = wait_for(process, limit)
    reader.join(GRACE_SECONDS)
    return outcome
