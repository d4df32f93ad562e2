"""Cluster API's objects on a real API server, with the rights of deploy/rbac.yaml alone."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.live.admin import node
from tests.live.processes import wait_until
from tests.live.sources.helpers import manifest

API = "cluster.x-k8s.io/v1beta1"
GROUP = "MachineDeployment/fleet/big"


def definition(kind):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1beta1", "served": True, "storage": True, "schema": schema}
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    spec = {"group": "cluster.x-k8s.io", "scope": "Namespaced", "names": names, "versions": [version]}
    name = f"{kind.lower()}s.cluster.x-k8s.io"
    return manifest("CustomResourceDefinition", name, api_version="apiextensions.k8s.io/v1", spec=spec)


@pytest.fixture
def worker(admin):
    made = node("worker")
    annotations = {"cluster.x-k8s.io/cluster-name": "edge", "cluster.x-k8s.io/cluster-namespace": "fleet"}
    admin.apply(made | {"metadata": made["metadata"] | {"annotations": annotations}})


def test_a_failed_machine_that_lived_between_two_collections_is_seen(admin, watcher, worker):
    before = watcher.collect().frame
    assert not [gap for gap in before.gaps if "achine" in gap.text]
    for kind in ("MachineDeployment", "Machine"):
        admin.apply(definition(kind))
        wait_until(lambda kind=kind: admin.send("GET", f"/apis/{API}/{kind.lower()}s").status == 200, kind)
    wait_until(lambda: len(admin.request("GET", f"/apis/{API}")["resources"]) == 2, "discovery")
    admin.apply(manifest("MachineDeployment", "big", "fleet", API, spec={"clusterName": "edge", "replicas": 0}))
    later = datetime.now(UTC) + timedelta(minutes=11)
    assert list(watcher.collect(later).frame.cloud.groups) == [GROUP]

    for name in ("big-1", "big-2"):
        machine = manifest("Machine", name, "fleet", API, status={"failureMessage": f"{name}: Quota exceeded"})
        machine["metadata"]["labels"] = {"cluster.x-k8s.io/deployment-name": "big"}
        admin.request("POST", admin.path(API, "Machine", "fleet"), machine)
        admin.delete(machine)

    [failure] = watcher.collect().frame.cloud.activities
    assert (failure.group, failure.error) == (GROUP, "big-2: Quota exceeded")
