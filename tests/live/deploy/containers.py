"""Runs what a container would, as a plain process, since the tests have no container engine."""

import json
import re
import shlex
import subprocess

from tests.live.processes import ROOT, Process, answers, find_program, free_port, wait_until
from tests.live.stack import Stack


def dockerfile(instruction):
    lines = (ROOT / "Dockerfile").read_text().replace("\\\n", " ").splitlines()
    return [line.partition(" ")[2] for line in lines if line.startswith(f"{instruction} ")]


def output_of(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


class Containers(Stack):
    """`places` maps each address, port and path inside a container to its stand-in on this machine."""

    def __init__(self, places=()):
        super().__init__()
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.places = {"0.0.0.0": "127.0.0.1", "8000": self.port, "/data": self.folder, **dict(places)}

    def _here(self, text):
        names = "|".join(map(re.escape, sorted(self.places, key=len, reverse=True)))
        return re.sub(rf"(?<!\w)({names})(?!\w)", lambda match: str(self.places[match[0]]), text)

    def _command(self, words):
        return [find_program(words[0]), *map(self._here, words[1:])]

    def _environment(self, variables):
        image = dict(pair.split("=", 1) for line in dockerfile("ENV") for pair in shlex.split(line))
        del image["PATH"]
        return self.environment | {name: self._here(value) for name, value in (image | variables).items()}

    def execute(self, words, variables=(), **options):
        return output_of(*self._command(words), env=self._environment(dict(variables)), cwd=self.folder, **options)

    def launch(self, arguments, variables):
        """The image's entry point. A server is waited for, and a migration runs to its end."""
        words = [*json.loads(dockerfile("ENTRYPOINT")[-1]), *arguments]
        if arguments == ["migrate"]:
            return self.execute(words, variables)
        ready = (lambda: answers(f"{self.url}/readyz")) if arguments[0] == "serve" else None
        if "--probe-dir" in arguments:
            # Each container has a /tmp of its own.
            folder = self.places["/tmp/probe"] = self.folder / f"probe-{arguments[0]}"
            ready = lambda: any(folder.glob("*"))  # noqa: E731
        return self.enter_context(Process(self._command(words), ready, env=self._environment(variables)))

    def wait_for_collection(self):
        sql = "SELECT name FROM decisions_cluster WHERE observed_at IS NOT NULL"
        return [name for (name,) in wait_until(lambda: self.query(sql), "a collection", timeout=90, every=0.5)]
