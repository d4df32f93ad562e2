"""Whyscale's own commands as real processes, on one machine or as a fleet. Nothing here needs pytest."""

import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg

from tests.live.processes import Process, answers, free_port

WHYSCALE = [sys.executable, "-m", "dashboard"]


class Stack(ExitStack):
    """A data folder and an environment. Keywords are variables, as in `Stack(WHYSCALE_BROKER_URL=redis.url)`."""

    def __init__(self, **variables):
        super().__init__()
        self.processes = []
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="whyscale-stack-")))
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("WHYSCALE_", "KUBE"))}
        own = {
            "WHYSCALE_DATA_DIR": self.folder,
            "KUBECONFIG": self.folder / "none",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.environment = inherited | {name: str(value) for name, value in (own | variables).items()}

    @classmethod
    def fleet(cls, database_url, broker_url, **variables):
        shared = {"WHYSCALE_DATABASE_URL": database_url, "WHYSCALE_BROKER_URL": broker_url}
        return cls(**shared, WHYSCALE_SECRET_KEY="0123456789abcdef" * 4, **variables)

    def configure(self, text):
        (self.folder / "whyscale.yaml").write_text(text)
        self.environment["WHYSCALE_CONFIG"] = str(self.folder / "whyscale.yaml")

    def run(self, *words):
        command = [*WHYSCALE, *map(str, words)]
        return subprocess.run(
            command, env=self.environment, cwd=self.folder, capture_output=True, text=True, timeout=120
        )

    def start(self, *words, ready=None):
        self.processes.append(self.enter_context(Process([*WHYSCALE, *words], ready, env=self.environment)))
        return self.processes[-1]

    @property
    def output(self):
        return "\n".join(f"--- {process.command[3]}\n{process.output[-4000:]}" for process in self.processes)

    def serve(self, *words, command="serve"):
        """The process, which has a `url` and a `port`."""
        port = free_port()
        url = f"http://127.0.0.1:{port}"
        process = self.start(command, "--port", port, *words, ready=lambda: answers(f"{url}/readyz"))
        process.url, process.port = url, port
        return process

    def __exit__(self, *error):
        # Each would take seconds to end politely.
        for process in self.processes:
            process.kill()
        return super().__exit__(*error)

    def query(self, sql):
        """The rows, or none while the table does not exist yet."""
        url = self.environment.get("WHYSCALE_DATABASE_URL")
        with closing(psycopg.connect(url) if url else sqlite3.connect(self.folder / "whyscale.sqlite3")) as database:
            try:
                return database.execute(sql).fetchall()
            except psycopg.errors.UndefinedTable:
                return []
