"""Finds, starts and ends the programs of the live tests and benchmarks. Nothing here needs pytest."""

import atexit
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import urllib3

ROOT = Path(__file__).resolve().parents[2]
_ports_given = set()


def find_program(*names):
    """The path of the first of these that is installed."""
    debian_postgres = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = [Path(sys.executable).parent, *debian_postgres, ROOT / ".tools/bin", *os.get_exec_path()]
    for name in names:
        if found := shutil.which(name, path=os.pathsep.join(map(str, folders))):
            return found
    raise FileNotFoundError(f"{' or '.join(names)} is not on PATH or in .tools/bin. Run `make test-live`.")


def free_port():
    """Below the range of outgoing connections, so that it stays free while its server restarts."""
    while True:
        port = random.SystemRandom().randrange(15000, 32000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            if port not in _ports_given:
                _ports_given.add(port)
                return port


def wait_until(check, what="the condition", timeout=60, every=0.1):
    """Returns the first true result of `check()`."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout} s for {what}.")
        time.sleep(every)
    return result


def answers(url):
    """Whether a GET gives 200."""
    try:
        return urllib3.request("GET", url, timeout=5, retries=False).status == 200
    except urllib3.exceptions.HTTPError:
        return False


class Process:
    """A program and its children. `stop()` or `kill()`, then `start()`, keeps `folder` and the command line.

    Use it in a `with`, which starts it and at the end removes its folder. `ready` is polled after each start.
    """

    stop_signal = signal.SIGTERM

    def __init__(self, command=(), ready=None, **popen_options):
        self.command = command
        self.folder = Path(tempfile.mkdtemp(prefix="whyscale-live-"))
        self.popen_options = {"cwd": self.folder, **popen_options}
        self._ready = ready
        self._child = None
        atexit.register(self.close)

    def is_ready(self):
        return self._ready is None or self._ready()

    @property
    def running(self):
        return self._child is not None and self._child.poll() is None

    @property
    def pid(self):
        return self._child.pid

    @property
    def output(self):
        return (self.folder / "output.log").read_text(errors="replace")

    def start(self):
        """Does nothing if it is running."""
        if self.running:
            return self
        with (self.folder / "output.log").open("ab") as log:
            self._child = subprocess.Popen(
                [str(word) for word in self.command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self.popen_options,
            )
        with suppress(TimeoutError):
            wait_until(lambda: not self.running or self.is_ready(), timeout=120)
            if self.running:
                return self
        self.kill()
        raise RuntimeError(f"{self.command[0]} did not start:\n{self.output[-4000:]}")

    def stop(self, timeout=15):
        if self.running:
            self._child.send_signal(self.stop_signal)
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(timeout)
        self.kill()

    def kill(self):
        if self._child is not None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, signal.SIGKILL)
            self._child.wait()
            self._child = None

    def restart(self):
        self.stop()
        self.start()

    def close(self):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)
        atexit.unregister(self.close)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()
