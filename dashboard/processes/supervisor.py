"""Runs child processes, restarts those that die, and makes sure that none outlives the parent."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass

from django.db import connections

log = logging.getLogger(__name__)
_GRACE_SECONDS = 10
_STEADY_SECONDS = 30


@dataclass
class Child:
    module: str
    """In this package."""
    arguments: Sequence[str] = ()
    descriptors: Sequence[int] = ()
    _process: "subprocess.Popen[bytes] | None" = None
    _start_at: float = 0
    _pause: float = 0

    def keep_running(self) -> None:
        now = time.monotonic()
        if self._process is not None and self._process.poll() is not None:
            self._pause = 1 if now - self._start_at > _STEADY_SECONDS else min(2 * self._pause or 1, _STEADY_SECONDS)
            status = self._process.returncode
            log.error("The %s process ended with status %s. It restarts in %g s.", self.module, status, self._pause)
            self.wait(now)
            self._start_at = now + self._pause
        if self._process is None and now >= self._start_at:
            # -P keeps a folder named dashboard in the working directory from being imported.
            command = [sys.executable, "-P", "-m", f"{__package__}.{self.module}", *self.arguments]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=self.descriptors)
            self._start_at = now

    def terminate(self) -> None:
        if self._process is not None:
            self._process.terminate()

    def wait(self, deadline: float) -> None:
        if self._process is not None:
            with self._process as process:
                try:
                    process.wait(max(0, deadline - time.monotonic()))
                except subprocess.TimeoutExpired:
                    process.kill()
            self._process = None


def supervise(children: Sequence[Child]) -> None:
    """Returns after SIGINT, SIGTERM or SIGHUP, once the children have ended."""
    connections.close_all()
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: signals.append(received))
    try:
        while not signals:
            for child in children:
                child.keep_running()
            time.sleep(0.2)
    finally:
        deadline = time.monotonic() + _GRACE_SECONDS
        for child in children:
            child.terminate()
        for child in children:
            child.wait(deadline)


def end_with_parent() -> None:
    """For a child. Its standard input closes when the parent ends, even by SIGKILL."""

    def watch() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(_GRACE_SECONDS)
        os._exit(1)

    # Ctrl-C reaches the whole process group, and is the parent's to act on.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
