"""Rules that the recorded cases do not reach. Most are compared with the real scheduler in tests/live."""

import pytest

from decisions.scheduler.fit import fit_of
from tests.builders import container, context, manifest, node, pod


def plugins(*items, version="1.34"):
    """Those that refuse the one pending pod on the node n1."""
    simulation = context(*items, version=version).simulation
    (pending,) = simulation.cluster.unbound_pods
    return [
        failure.plugin
        for failure in fit_of(pending.pod_template, simulation.snapshot).failures(simulation.snapshot.node_infos["n1"])
    ]


def mounts(*claims):
    return [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims]


def bound(name, mode="ReadWriteOnce"):
    claim = manifest("PersistentVolumeClaim", name, "shop", spec={"volumeName": name, "accessModes": [mode]})
    return [claim, manifest("PersistentVolume", name, spec={"csi": {"driver": "disk"}})]


@pytest.mark.parametrize(("version", "refused"), [("1.27", False), ("1.28", True), ("1.29", True)])
def test_sidecars_are_init_containers_then_refused_then_counted(version, refused):
    sidecar = container("2", name="proxy", restartPolicy="Always")
    assert bool(plugins(node("n1"), pod("web-0", "3", initContainers=[sidecar]), version=version)) is refused


@pytest.mark.parametrize(("version", "refused"), [("1.33", False), ("1.34", True)])
def test_pod_level_requests_replace_the_containers(version, refused):
    assert bool(plugins(node("n1"), pod("web-0", resources={"requests": {"cpu": "5"}}), version=version)) is refused


@pytest.mark.parametrize(("version", "refused"), [("1.27", True), ("1.28", False)])
def test_a_zero_request_failed_on_an_overcommitted_node(version, refused):
    assert bool(plugins(node("n1"), pod("hog-0", "5", on="n1"), pod("web-0", "0"), version=version)) is refused


def test_a_lone_limit_is_the_request():
    main = {"name": "main", "resources": {"limits": {"cpu": "5"}}}
    assert plugins(node("n1"), pod("web-0", containers=[main])) == ["NodeResourcesFit"]


@pytest.mark.parametrize(("address", "refused"), [("10.0.0.1", True), ("10.0.0.2", False), ("", True)])
def test_host_ports_clash_on_the_same_or_any_address(address, refused):
    def holding(name, on_address, **fields):
        return pod(name, containers=[container(ports=[{"hostPort": 80, "hostIP": on_address}])], **fields)

    assert bool(plugins(node("n1"), holding("old-0", "10.0.0.1", on="n1"), holding("new-0", address))) is refused


@pytest.mark.parametrize(("mode", "found"), [("ReadWriteOncePod", ["VolumeRestrictions"]), ("ReadWriteOnce", [])])
def test_a_claim_for_one_pod_is_refused_everywhere(mode, found):
    user = pod("old-0", on="n2", volumes=mounts("data"))
    assert plugins(node("n1"), node("n2"), bound("data", mode), user, pod("new-0", volumes=mounts("data"))) == found


@pytest.mark.parametrize(("claim", "found"), [("second", ["NodeVolumeLimits"]), ("first", [])])
def test_attachments_are_counted_once_against_the_drivers_limit(claim, found):
    limit = manifest("CSINode", "n1", spec={"drivers": [{"name": "disk", "allocatable": {"count": 1}}]})
    user = pod("old-0", on="n1", volumes=mounts("first"))
    assert (
        plugins(node("n1"), limit, bound("first"), bound("second"), user, pod("new-0", volumes=mounts(claim))) == found
    )


@pytest.mark.parametrize(("size", "found"), [("10Gi", []), ("1Gi", ["VolumeBinding"])])
def test_without_a_provisioner_a_claim_needs_a_free_volume_that_is_large_enough(size, found):
    local = manifest(
        "StorageClass", "local", provisioner="kubernetes.io/no-provisioner", volumeBindingMode="WaitForFirstConsumer"
    )
    wanted = {"storageClassName": "local", "resources": {"requests": {"storage": "5Gi"}}}
    volume = manifest("PersistentVolume", "v", spec={"storageClassName": "local", "capacity": {"storage": size}})
    claim = manifest("PersistentVolumeClaim", "data", "shop", spec=wanted)
    assert plugins(node("n1"), local, volume, claim, pod("new-0", volumes=mounts("data"))) == found


def test_a_claim_is_not_called_missing_when_no_storage_object_was_read():
    assert plugins(node("n1"), pod("new-0", volumes=mounts("data"))) == []
    assert plugins(node("n1"), bound("other"), pod("new-0", volumes=mounts("data"))) == ["VolumeBinding"]
