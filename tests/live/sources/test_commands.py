"""`capture`, `explain` and `doctor` on a real cluster, each in a process of its own."""

import json
import os
import subprocess
import sys

import pytest

from tests.live.processes import ROOT
from tests.live.sources.helpers import account


@pytest.fixture
def whyscale(kubeconfig, tmp_path):
    def run(*words, **variables):
        environment = os.environ | {"KUBECONFIG": str(kubeconfig), "WHYSCALE_DATA_DIR": str(tmp_path / "data")}
        command = [sys.executable, "-m", "dashboard", *map(str, words)]
        done = subprocess.run(
            command, env=environment | variables, cwd=ROOT, capture_output=True, text=True, timeout=90
        )
        assert "Traceback" not in done.stderr
        return done.returncode, " ".join(done.stdout.split())

    return run


def test_a_capture_gives_the_clusters_causes_with_or_without_names(control_plane, kube, autoscaler, whyscale, tmp_path):
    autoscaler.start("ca-1").write("Starting main loop")
    kube.create_deployment("encoder", namespace="shop", cpu="64")
    kube.wait_for_pods("encoder", unschedulable=1)

    def on_the_cluster(*words):
        autoscaler.lead("ca-1")
        status, output = whyscale(*words)
        assert status == 0
        return output

    # By the second frame, the pod is no longer too new to count.
    on_the_cluster("capture", tmp_path / "plain", "--frames", 2, "--interval", 3)
    on_the_cluster("capture", tmp_path / "public", "--anonymize")
    sources = ([], [tmp_path / "plain"], [tmp_path / "public"])
    answers = [json.loads(on_the_cluster("explain", *paths, "--format", "json"))["workloads"] for paths in sources]

    logs = sorted(tmp_path.glob("plain/*/autoscaler.log"))
    assert [log.read_text().count("Starting main loop") for log in logs] == [1, 0]
    assert [(workload["cause"], workload["name"] == "encoder") for [workload] in answers] == [
        ("pod-too-large", True),
        ("pod-too-large", True),
        ("pod-too-large", False),
    ]


def test_doctor_passes_with_the_shipped_role_and_creates_no_database(autoscaler, whyscale, tmp_path):
    autoscaler.start("ca-1").write("Starting main loop")
    status, output = whyscale("doctor")
    # The stand-in's image is older than the API server, unless that is 1.30 too.
    summary = "Warnings: 1." if "warn version The autoscaler is 1.30.5" in output else "All checks passed."
    assert (status, output.rpartition(". ")[2]) == (0, summary)
    assert list((tmp_path / "data").glob("*.sqlite3")) == []


def test_doctor_names_each_missing_permission(control_plane, autoscaler, whyscale):
    autoscaler.start("ca-1", "--v=1")
    kubeconfig = account(control_plane, [{"apiGroups": [""], "resources": ["pods", "nodes"], "verbs": ["list"]}])
    status, output = whyscale("doctor", "--kubeconfig", kubeconfig)
    assert status == 0
    for fix in ("No permission to watch pods, nodes,", "Grant list and watch on jobs.batch", "pods/log", "Set --v=4"):
        assert fix in output


def test_doctor_checks_postgres_and_redis(postgres, database_url, redis, whyscale):
    fleet = {"WHYSCALE_DATABASE_URL": database_url, "WHYSCALE_BROKER_URL": redis.url, "KUBECONFIG": os.devnull}
    output = whyscale("doctor", **fleet)[1]
    assert "Run `whyscale migrate`" in output
    assert "ok broker Redis answers" in output

    postgres.stop()
    redis.stop()
    status, output = whyscale("doctor", **fleet)
    assert status == 1
    assert "FAIL database" in output
    assert "FAIL broker" in output
