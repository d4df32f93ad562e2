"""Finds the risks in a stored snapshot. It needs no Django, so that a large check can run in a process of its own."""

import os
import signal
import subprocess
import sys

import msgspec

from decisions.cluster.errors import InputError
from decisions.cluster.prices import PriceList
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from decisions.diagnosis.risks import RiskReport, find_risks
from decisions.sources.live import frame_from_snapshot

LONGEST_SECONDS = 480
_LARGEST_IN_THREAD = 32 * 1024
"""Bytes of snapshot. A smaller check takes less time than a new process does to start."""


class CheckInput(msgspec.Struct, frozen=True):
    snapshot: bytes
    cursors: bytes
    memory: Memory
    options: Options
    prices: PriceList | None

    def report(self) -> RiskReport:
        frame = frame_from_snapshot(self.snapshot, self.cursors).priced(lambda: self.prices)
        return find_risks(frame, self.memory, self.options)


def report_in_background(given: CheckInput) -> RiskReport:
    """In a thread, a long check would hold the interpreter's lock, and so slow every collection of this process."""
    if len(given.snapshot) <= _LARGEST_IN_THREAD:
        return given.report()
    command = [sys.executable, "-P", "-m", __name__]
    ended = subprocess.run(command, input=msgspec.json.encode(given), capture_output=True, check=False)
    if ended.returncode == -signal.SIGALRM:
        raise InputError(f"The check was stopped after {LONGEST_SECONDS // 60} minutes.")
    if ended.returncode < 0:
        raise InputError("The check's process was killed. It may need more memory.")
    if ended.returncode:
        raise RuntimeError(ended.stderr.decode(errors="replace"))
    answer = msgspec.json.decode(ended.stdout, type=RiskReport | str)
    if isinstance(answer, str):
        raise InputError(answer)
    return answer


def _main() -> None:
    os.nice(10)
    # Its own limit, so that it also ends when its parent is gone.
    signal.alarm(LONGEST_SECONDS)
    answer: RiskReport | str
    try:
        answer = msgspec.json.decode(sys.stdin.buffer.read(), type=CheckInput).report()
    except InputError as error:
        answer = str(error)
    sys.stdout.buffer.write(msgspec.json.encode(answer))


if __name__ == "__main__":
    _main()
