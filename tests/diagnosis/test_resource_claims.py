"""Pods with resource claims, and other pods that the re-run does not model in full."""

import pytest

from decisions.cluster.devices import Cel
from decisions.diagnosis.analyse import analyse
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from decisions.sources.capture.anonymize import Anonymizer
from tests.builders import autoscaler, declined, event, explain, frame, full, manifest, node, pod, pods, status

DRIVER = "gpu.example.com"
BY_DRIVER = f'device.driver == "{DRIVER}"'
BY_MODEL = f'{BY_DRIVER} && device.attributes["{DRIVER}"].model == "h100"'
CLAIMS = {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpus"}]}
REFUSED = declined("train-0", "2 cannot allocate all claims")


def slice_of(name, devices, generation=1):
    pool, listed = {"name": name, "generation": generation}, [{"name": f"gpu-{n}"} for n in range(devices)]
    spec = {"driver": DRIVER, "nodeName": name, "pool": pool, "devices": listed}
    return manifest("ResourceSlice", f"{name}-{generation}", spec=spec)


def asks(name="gpus", kind="ResourceClaimTemplate", flat=False, **fields):
    wanted = {"deviceClassName": "gpu"} | fields
    spec = {"devices": {"requests": [{"name": "gpu"} | (wanted if flat else {"exactly": wanted})]}}
    return manifest(kind, name, "shop", spec={"spec": spec} if kind == "ResourceClaimTemplate" else spec)


def cluster(devices=2, expression=BY_DRIVER, most=9, running=("1.36.0",)):
    return [
        autoscaler(*running),
        *(full(node("n1")), full(node("g1", "gpu")), slice_of("g1", devices)),
        status({"general": (1, 1, 0, 9), "gpu": (1, 1, 0, most)}),
        manifest("DeviceClass", "gpu", spec={"selectors": [{"cel": {"expression": expression}}]}),
    ]


def train(count=1, age=10, **spec):
    made = pods("train", count, "100m", age=age, **(CLAIMS | spec))
    for one in made:
        one["status"]["conditions"][0]["message"] = "0/2 nodes are available: 2 cannot allocate all claims."
    return made


def only(*items):
    (workload,) = explain(*items).workloads
    return workload


@pytest.mark.parametrize(
    ("expression", "driver", "is_all"),
    [
        (BY_DRIVER, DRIVER, True),
        (f"('{DRIVER}' == device.driver)\n", DRIVER, True),
        (BY_MODEL, DRIVER, False),
        (f"{BY_DRIVER} || true", None, False),
        (f"!(a && {BY_DRIVER} && b)", None, False),
        (f'device.driver != "{DRIVER}"', None, False),
    ],
)
def test_only_a_driver_that_every_match_needs_is_read_from_a_selector(expression, driver, is_all):
    assert (Cel(expression).driver, Cel(expression).tests_only_driver) == (driver, is_all)


@pytest.mark.parametrize("flat", [False, True], ids=["v1", "v1beta1"])
def test_a_claim_for_more_devices_than_a_node_has(flat):
    found = only(cluster(), asks(count=4, flat=flat), train(), REFUSED)
    assert (found.cause, found.certainty, found.nearest_group) == ("claim-unmet", "confirmed", "gpu")
    assert f"4 devices of {DRIVER}, and a new node of gpu has 2" in found.summary
    assert found.waiting.helps is False
    assert not any(fix.verified or fix.patch for fix in found.fixes)


@pytest.mark.parametrize(("fields", "nodes"), [({}, 2), ({"count": 2}, 3), ({"allocationMode": "All"}, 6)])
def test_devices_limit_the_pods_of_a_new_node(fields, nodes):
    analysis = explain(cluster(devices=4), asks(**fields), train(6, age=0))
    assert {group.name: group.estimate.nodes for group in analysis.groups} == {"general": 0, "gpu": nodes}


def test_an_old_generation_of_a_pool_is_not_counted():
    assert only(cluster(), slice_of("g1", 1, generation=2), asks(count=2), train()).cause == "claim-unmet"


def test_a_full_group_with_the_devices_is_the_cause():
    said = declined("train-0", "1 cannot allocate all claims, 1 max node group size reached")
    for expression in (BY_DRIVER, BY_MODEL, "true"):
        assert only(cluster(expression=expression, most=1), asks(), train(), said).cause == "max-size-reached"


@pytest.mark.parametrize("expression", [BY_DRIVER, BY_MODEL, "device.capacity.size() > 0"])
@pytest.mark.parametrize("first", [0, 9])
def test_the_autoscalers_refusal_outranks_a_rerun_that_fits(expression, first):
    said = declined("train-0", "2 cannot allocate all claims", first=first)
    found = only(cluster(expression=expression), asks(), train(), said)
    assert (found.cause, found.certainty, found.waiting.helps) == ("claim-unmet", "likely", False)


def test_the_autoscalers_scale_up_outranks_a_rerun_that_does_not_fit():
    groups = status({"general": (1, 1, 0, 9), "gpu": (1, 1, 0, 9), "big": (0, 1, 0, 9)})
    said = event("train-0", "TriggeredScaleUp", "pod triggered scale-up: [{big 0->1 (max: 9)}]", first=1, last=1)
    assert only(cluster(), groups, asks(count=8), train(age=1), said).cause == "scale-up-in-progress"


@pytest.mark.parametrize(
    ("template", "missing"),
    [(asks(deviceClassName="tpu"), "DeviceClass tpu"), (asks("other"), "ResourceClaimTemplate gpus")],
)
def test_an_object_that_does_not_exist_is_named(template, missing):
    assert f"{missing}, which does not exist" in only(cluster(), template, train()).summary


def test_a_claim_that_is_allocated_on_a_full_node_gets_no_new_node():
    here = {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["g1"]}]}]}
    claim = asks("shared", "ResourceClaim") | {"status": {"allocation": {"nodeSelector": here}}}
    found = only(cluster(), claim, train(resourceClaims=[{"name": "gpu", "resourceClaimName": "shared"}]))
    assert "ResourceClaim shared already has its devices" in found.summary


@pytest.mark.parametrize(("version", "fix"), [("1.33.1", "Set --enable-dynamic"), ("1.31.2", "Upgrade")])
def test_an_autoscaler_that_ignores_claims_is_the_cause(version, fix):
    found = only(cluster(running=(version, "--v=4")), asks(), train())
    assert (found.cause, found.fixes[1].summary[: len(fix)]) == ("claim-unmet", fix)


def test_a_node_with_devices_is_measured_by_them():
    results = [{"driver": DRIVER, "pool": "g2", "device": "gpu-0"}]
    claim = asks("used", "ResourceClaim") | {"status": {"allocation": {"devices": {"results": results}}}}
    analysis = explain(cluster(), node("g2", "gpu"), slice_of("g2", 1), claim)
    assert {one.name: one.stays for one in analysis.nodes}["g2"] == "utilization-high"


@pytest.mark.parametrize("expression", [BY_DRIVER, BY_MODEL])
def test_an_anonymised_capture_keeps_the_cause_and_no_selector(expression):
    original = frame(cluster(expression=expression), asks(count=4), train(), REFUSED)
    hidden = Anonymizer().frame(original)
    before, after = (analyse(one, Memory(), Options())[0].workloads[0] for one in (original, hidden))
    assert (after.cause, after.certainty) == (before.cause, before.certainty)
    assert not any(word in repr(list(hidden.cluster.objects())) for word in ("example", "h100"))


@pytest.mark.parametrize("first", [0, 9])
@pytest.mark.parametrize("nodes", [full(node("n1")), [node("n1", age=1), pod("other-0", on="n1")]])
def test_a_declined_pod_that_is_not_modelled_is_never_told_to_wait(nodes, first):
    ephemeral = pod("web-0", volumes=[{"name": "data", "ephemeral": {}}])
    said = declined("web-0", "1 node(s) did not have enough free storage", first=first)
    found = only(autoscaler("1.36.0"), nodes, status({"general": (1, 1, 0, 9)}), ephemeral, said)
    assert found.cause != "scale-up-in-progress"
    assert found.waiting.helps is not True
