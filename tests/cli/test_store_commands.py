import os
import socket
import sqlite3
import tomllib
from contextlib import closing

import pytest

from dashboard.cli.demo import RECORDINGS
from dashboard.cli.main import main
from decisions.models import Cluster
from decisions.services.record import record
from tests import factories as make
from tests.live.stack import Stack

KUBECONFIG = """
current-context: dev
contexts: [{name: dev, context: {cluster: dev}}]
clusters: [{name: dev, cluster: {server: "https://cluster.invalid"}}]
"""


@pytest.fixture
def whyscale(db, capsys, monkeypatch, tmp_path):
    """Runs a command in this process, and gives its status and output. `children` holds what it would have started."""

    def run(*words):
        status = main([*map(str, words)])
        output = capsys.readouterr()
        assert status == 0 or output.err.count("\n") == 1
        return status, output.out + output.err

    def supervise(children):
        run.children = [child.module for child in children]

    # `serve` puts its lock beside the database, which for one in memory is the working folder.
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("dashboard.cli.serve.supervise", supervise)
    monkeypatch.setattr(os, "execv", lambda *_: pytest.fail("It turned to the demo."))
    return run


@pytest.fixture
def kube_context(tmp_path, monkeypatch):
    (tmp_path / "config").write_text(KUBECONFIG)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))


def watched():
    return list(Cluster.objects.filter(watched=True).values_list("name", "context", "interval"))


def test_add_list_and_remove(whyscale):
    assert whyscale("cluster", "add", "prod", "--context", "prod-admin", "--interval", 30, "--no-aws")[0] == 0
    cluster = Cluster.objects.get(aws=False)
    record(cluster, make.full_analysis())
    Cluster.objects.update(last_error="It \x1b[2Jrefused.")
    assert (
        "prod  context prod-admin  command   2026-11-02 08:00:00  failing: It \\x1b[2J"
        in whyscale("cluster", "list")[1]
    )
    assert "history stays" in whyscale("cluster", "remove", "prod")[1]
    assert (watched(), cluster.decisions.count()) == ([], 1)
    assert whyscale("cluster", "remove", "prod", "--purge")[0] == 0
    assert "There are no clusters" in whyscale("cluster", "list")[1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("cluster add prod", "needs either a kube context"),
        ("cluster remove nothing", "no cluster named"),
        ("import /no/such/folder --cluster x", "/no/such/folder"),
        ("serve --port 70000", "up to 65535"),
        ("serve --port 0 --context dev --interval -1", "interval from 1"),
        ("worker", "needs WHYSCALE_BROKER_URL"),
        ("beat", "needs WHYSCALE_BROKER_URL"),
    ],
)
def test_a_refusal_is_one_line(whyscale, words, message):
    status, output = whyscale(*words.split())
    assert (status, Cluster.objects.count()) == (2, 0)
    assert message in output


def test_with_no_login_only_loopback_is_opened(whyscale, monkeypatch):
    monkeypatch.setattr("dashboard.cli.serve.listen", lambda *_: pytest.fail("It went on to listen."))
    assert "loopback only" in whyscale("serve", "--host", "0.0.0.0")[1]


def test_a_busy_port_is_one_line(whyscale):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert whyscale("serve", "--port", port) == (
            2,
            f"whyscale: Port {port} is in use. Choose another with --port.\n",
        )


def test_serve_watches_the_current_context_or_the_one_named(whyscale, kube_context):
    assert "Watching dev." in whyscale("serve", "--port", 0)[1]
    assert (watched(), whyscale.children) == ([("dev", "dev", 15)], ["web", "web", "scheduler"])
    record(Cluster.objects.get(), make.analysis())
    whyscale("serve", "--port", 0, "--context", "mistyped")
    whyscale("serve", "--port", 0, "--context", "other", "--interval", 5)
    assert watched() == [("other", "other", 5)]
    assert [cluster.name for cluster in Cluster.objects.all()] == ["dev", "other"]


def test_serve_leaves_the_current_context_alone_once_clusters_are_declared(whyscale, kube_context):
    whyscale("cluster", "add", "prod", "--context", "prod-admin")
    assert whyscale("serve", "--port", 0)[0] == 0
    assert "already declared, as prod" in whyscale("serve", "--port", 0, "--context", "prod-admin")[1]
    assert "have their own settings" in whyscale("serve", "--port", 0, "--interval", 5)[1]
    assert watched() == [("prod", "prod-admin", 15)]


def test_serve_with_a_broker_is_only_the_web_server(whyscale, settings):
    settings.BROKER_URL = "redis://broker.invalid"
    make.cluster(origin="file")
    whyscale("serve", "--port", 0)
    assert (len(watched()), whyscale.children) == (1, ["web", "web"])


def test_serve_shows_an_import_rather_than_the_demo(whyscale):
    assert "Stored 2 frames as old" in whyscale("import", RECORDINGS / "max-size", "--cluster", "old")[1]
    said = whyscale("import", RECORDINGS / "max-size", "--cluster", "old")[1]
    assert said.splitlines()[-1].startswith("Skipped 2 frames")
    assert "demo" not in whyscale("serve", "--port", 0)[1]


def test_the_demo_has_words_for_every_recording():
    index = tomllib.loads((RECORDINGS / "index.toml").read_text())
    assert index.keys() == {path.name for path in RECORDINGS.iterdir() if path.is_dir()}
    assert all(words["title"] and words["description"] for words in index.values())


def test_a_backup_holds_what_is_still_in_the_write_ahead_log():
    with Stack() as stack:
        assert "now up to date" in stack.run("migrate").stdout
        assert (stack.folder / "secret-key").stat().st_mode & 0o777 == 0o600
        with closing(sqlite3.connect(stack.folder / "whyscale.sqlite3", isolation_level=None)) as writer:
            assert writer.execute("PRAGMA journal_mode").fetchone() == ("wal",)
            writer.execute(
                "INSERT INTO django_migrations (app, name, applied) VALUES ('decisions', '9999_x', '2030-01-01')"
            )
            assert stack.run("backup", "copy.sqlite3").returncode == 0
        assert "File exists" in stack.run("backup", "copy.sqlite3").stderr
        stack.environment["WHYSCALE_DATABASE_URL"] = f"sqlite:///{stack.folder}/copy.sqlite3"
        assert "A newer Whyscale has upgraded this database" in stack.run("migrate").stderr
