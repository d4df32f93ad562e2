"""Pods made one by one are one workload, one root cause is one incident, and a selection narrows both."""

import json
import sys

import pytest

from dashboard.cli.main import kubectl_plugin, main
from tests import builders as make

FULL = (make.autoscaler(), make.full(make.node("a")), make.status({"general": (1, 1, 1, 1)}))


def one_off(name, labels, owner=None):
    pod = make.pod(name, owner=None)
    pod["metadata"]["labels"] = labels | {"run": name}
    if owner:
        pod["metadata"]["ownerReferences"] = [{"kind": owner[0], "name": owner[1], "controller": True}]
    return pod


@pytest.mark.parametrize(
    ("name", "labels", "owner", "workload"),
    [
        ("etl-exec-{}", {}, ("Pod", "etl-driver"), ("Pod", "etl-driver")),
        ("load-{}", {"dag_id": "nightly", "task_id": "load"}, None, ("AirflowDAG", "nightly")),
        ("step-{}", {}, ("Workflow", "build"), ("Workflow", "build")),
        ("s-{}", {"workflows.argoproj.io/cron-workflow": "etl"}, ("Workflow", "etl-{}"), ("CronWorkflow", "etl")),
        ("runner-ab12-project-7-concurrent-{}-x1", {}, None, ("GitLabRunner", "runner-ab12-project-7")),
        (
            "r-{}",
            {"actions.github.com/scale-set-name": "ci"},
            ("EphemeralRunner", "r-{}"),
            ("AutoscalingRunnerSet", "ci"),
        ),
        ("sync-{}", {}, ("Job", "sync-2997000{}"), ("CronJob", "sync")),
    ],
)
def test_pods_made_one_by_one_are_one_workload(name, labels, owner, workload):
    pods = [one_off(name.format(n), labels, owner and (owner[0], owner[1].format(n))) for n in range(3)]
    (found,) = make.explain(*FULL, pods).workloads
    assert (found.kind, found.name, len(found.pods)) == (*workload, 3)


def test_unrelated_pods_and_dated_jobs_stay_apart():
    pods = [one_off("a", {}), one_off("b", {}), one_off("c", {}, ("Job", "backup-20261102"))]
    assert {one.name for one in make.explain(*FULL, pods).workloads} == {"a", "b", "backup-20261102"}


@pytest.fixture
def evidence(tmp_path):
    items = make.flatten([FULL, make.pods("web", 2), make.pod("job", namespace="data", owner=None)])
    (tmp_path / "all.json").write_text(json.dumps({"kind": "List", "items": list(items)}))
    return str(tmp_path / "all.json")


@pytest.mark.parametrize(
    ("words", "pods", "workloads"),
    [
        ((), 3, ["shop/web", "data/job"]),
        (("-n", "data"), 1, ["data/job"]),
        (("--workload", "deploy/web"), 2, ["shop/web"]),
        (("-n", "shop", "--pod", "web-1"), 1, ["shop/web"]),
    ],
)
def test_one_full_group_is_one_incident(evidence, capsys, words, pods, workloads):
    assert main(["explain", evidence, "--format", "json", *words]) == 0
    (incident,) = json.loads(capsys.readouterr().out)["incidents"]
    assert (incident["cause"], incident["subject"]) == ("max-size-reached", "general")
    assert (incident["pods"], incident["workloads"]) == (pods, workloads)


def test_a_misspelt_name_does_not_read_as_healthy(evidence, capsys):
    assert main(["explain", evidence, "-n", "shop", "--workload", "wbe"]) == 2
    assert "no pod that matches: workload wbe in namespace shop" in capsys.readouterr().err


def test_the_kubectl_plugin_explains_by_default(evidence, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["kubectl-whyscale", "-n", "shop", evidence])
    assert kubectl_plugin() == 0
    assert capsys.readouterr().out.startswith("2 pods stuck in 1 workload")
