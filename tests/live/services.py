"""Redis, PostgreSQL, Alertmanager and Prometheus on loopback. Each is a `Process` with a `port` and a `url`."""

import itertools
import json
import os
import pwd
import signal
import subprocess

import psycopg
import redis

from tests.live.processes import Process, answers, find_program, free_port


class Redis(Process):
    def __init__(self):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        super().__init__([find_program("redis-server"), "--bind", "127.0.0.1", "--port", self.port, "--save", "3600 1"])

    def client(self):
        return redis.Redis.from_url(self.url, retry=None)

    def is_ready(self):
        try:
            with self.client() as client:
                return client.ping()
        except redis.RedisError:
            return False


class Postgres(Process):
    # SIGTERM would wait for every client to leave.
    stop_signal = signal.SIGINT

    def __init__(self):
        self.port = free_port()
        self.url = f"postgres://whyscale@127.0.0.1:{self.port}/postgres"
        self._numbers = itertools.count(1)
        super().__init__(
            [
                *(find_program("postgres"), "-D", "data", "-p", self.port, "-h", "127.0.0.1"),
                *("-c", "unix_socket_directories=", "-c", "fsync=off"),
                # Tests write in transactions that never commit, so its statistics would call every table empty.
                *("-c", "autovacuum=off"),
            ]
        )
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self.popen_options.update(user=nobody.pw_uid, group=nobody.pw_gid, extra_groups=[])
        options = ["-D", "data", "-U", "whyscale", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run([find_program("initdb"), *options], check=True, stdout=subprocess.DEVNULL, **self.popen_options)

    def is_ready(self):
        try:
            psycopg.connect(self.url, connect_timeout=5).close()
        except psycopg.OperationalError:
            return False
        return True

    def new_database(self):
        """The URL of an empty database."""
        name = f"whyscale_{next(self._numbers)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url.removesuffix("postgres") + name


class Alertmanager(Process):
    """Holds alerts and passes them to nobody."""

    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        super().__init__(
            [
                find_program("prometheus-alertmanager", "alertmanager"),
                *("--config.file=alertmanager.yml", "--storage.path=data"),
                *(f"--web.listen-address=127.0.0.1:{self.port}", "--cluster.listen-address="),
            ],
            ready=lambda: answers(f"{self.url}/-/ready"),
        )
        (self.folder / "alertmanager.yml").write_text("route: {receiver: nobody}\nreceivers: [{name: nobody}]\n")


class Prometheus(Process):
    """Scrapes one job every two seconds."""

    def __init__(self, scrape, rules=None):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        super().__init__(
            [find_program("prometheus"), f"--web.listen-address=127.0.0.1:{self.port}"],
            ready=lambda: answers(f"{self.url}/-/ready"),
        )
        intervals = {"scrape_interval": "2s", "evaluation_interval": "1s"}
        config = {"global": intervals, "rule_files": ["rules.yml"], "scrape_configs": [scrape]}
        (self.folder / "rules.yml").write_text(json.dumps(rules or {}))
        (self.folder / "prometheus.yml").write_text(json.dumps(config))
