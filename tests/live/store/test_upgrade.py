"""The first release's own code collects a real API server and fills a database. This version then takes it over."""

import json
import subprocess
import sys

import pytest
import yaml

from tests.live.processes import ROOT
from tests.live.stack import Stack
from tests.live.store.test_end_to_end import CAUSE, stage_the_incident
from tests.upgrade.test_stored_databases import run
from tests.upgrade.write_database import SECRET_KEY

FIRST_RELEASE = "4b04888"
OWN_CONFIGURATION = "from tests.upgrade.write_database import CONFIGURATION; print(CONFIGURATION)"
POPULATE = """
from dashboard.cli.store import open_store
from tests.upgrade.write_database import populate
with open_store():
    populate()
"""
RULES = """
from django.test import Client
from dashboard.cli.store import open_store
with open_store():
    print(Client(SERVER_NAME="localhost").get("/api/v1/rules/").text)
"""


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=ROOT, capture_output=True)
    assert archive.returncode == 0, f"This needs commit {FIRST_RELEASE}. In a shallow clone, run git fetch --unshallow."
    folder = tmp_path_factory.mktemp("first-release")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return folder


def test_waits_keep_every_value_on_postgresql(database_url):
    with Stack(WHYSCALE_DATABASE_URL=database_url) as stack:
        run(stack, "compact_waits")


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
def test_everything_is_kept_and_nothing_is_doubled(store, request, first_release, kube, kubeconfig):
    def python(code, *words):
        environment = stack.environment | {"PYTHONPATH": str(code)}
        result = subprocess.run([sys.executable, *words], cwd=code, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def collect(code):
        return json.loads(python(code, "-c", (ROOT / "tests/upgrade/collect_live.py").read_text()))

    def rules(code):
        return {rule["name"] for rule in json.loads(python(code, "-c", RULES))["results"]}

    stage_the_incident(kube)
    database = {"WHYSCALE_DATABASE_URL": request.getfixturevalue("database_url")} if store == "postgresql" else {}
    with Stack(KUBECONFIG=kubeconfig, WHYSCALE_SECRET_KEY=SECRET_KEY, **database) as stack:
        configuration = yaml.safe_load(python(first_release, "-c", OWN_CONFIGURATION))
        stack.configure(json.dumps(configuration))
        python(first_release, "-c", POPULATE)
        context = json.loads(kubeconfig.read_text())["current-context"]
        configuration["clusters"].append({"name": "live", "context": context, "aws": False})
        configuration["alerts"]["rules"].append({"name": "at-once", "when": "workload-stuck", "after": 0})
        stack.configure(json.dumps(configuration))
        before, old_rules = collect(first_release), rules(first_release)
        assert all(before.values())
        assert [(cause, end) for _, cause, end in before["decisions"]] == [(CAUSE, None)]
        tables = ("decision", "findingrecord", "alert", "storedrule", "channel", "silence", "reportschedule", "price")
        ids = {table: stack.query(f"SELECT id FROM decisions_{table} ORDER BY id") for table in tables}
        assert all(ids.values())

        python(ROOT, "-m", "tests.upgrade.read_database")
        assert {table: stack.query(f"SELECT id FROM decisions_{table} ORDER BY id") for table in tables} == ids
        assert collect(ROOT) == before
        python(ROOT, "-m", "tests.upgrade.collect_again")
        assert rules(ROOT) >= old_rules | {"karpenter-findings", "risk-found"} > old_rules
