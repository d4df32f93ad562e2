import pytest

from decisions.providers import classify_error, identify
from decisions.providers.base import ErrorClass
from tests.builders import asg, context, node, objects

GKE = {"cloud.google.com/gke-nodepool": "default-pool"}
AKS = {"kubernetes.azure.com/cluster": "MC_shop"}


def platform(named=None, groups=(), provider_id=None, labels=None, texts=(), **signs):
    nodes = [] if provider_id is None else objects(node("n1", None, provider_id=provider_id, labels=labels))
    found = identify(named, groups, nodes, texts, None, **signs)
    return found.name, found.hiding_service


@pytest.mark.parametrize(
    ("signs", "expected"),
    [
        ({}, ("generic", None)),
        ({"named": "azure", "provider_id": "aws:///a/i-1"}, ("azure", None)),
        ({"named": "linode", "texts": ["arn:aws:iam"]}, ("generic", None)),
        ({"groups": ["MachineDeployment/shop/md-0"], "provider_id": "aws:///a/i-1"}, ("clusterapi", None)),
        ({"provider_id": "gce://p/z/n1"}, ("gce", None)),
        ({"provider_id": "", "labels": GKE}, ("gce", "gke")),
        ({"provider_id": "azure:///x", "labels": AKS, "named": "azure"}, ("azure", "aks")),
        ({"provider_id": "kind://docker/n1", "texts": ["EC2"]}, ("generic", None)),
        ({"provider_id": "kwok://n1", "implied": "aws"}, ("aws", None)),
        ({"provider_id": "gce://p/z/n1", "implied": "aws"}, ("gce", None)),
        ({"texts": ["googleapi: Error 403"]}, ("gce", None)),
        ({"groups": ["aks-pool-123-vmss"]}, ("azure", None)),
        ({"mentions": "assigned to aks-pool-123-vmss000001"}, ("azure", "aks")),
    ],
)
def test_the_strongest_sign_decides_the_platform(signs, expected):
    assert platform(**signs) == expected


def test_the_region_of_a_node_outranks_the_autoscalers():
    assert identify("aws", (), objects(node("n1")), (), "us-east-1").region == "eu-west-1"
    assert identify("aws", (), (), (), "us-east-1").region == "us-east-1"


@pytest.mark.parametrize(
    ("evidence", "name"),
    [
        ({"cloud": [asg("general")]}, "aws"),
        ({"log": "Instance group web has only 1 instances created while requested count is 3. Creating"}, "aws"),
        ({"log": "Failed to scale up: googleapi: Error 403: Quota 'CPUS' exceeded"}, "gce"),
        ({"log": "Starting main loop"}, "generic"),
    ],
)
def test_replies_and_log_lines_alone_point_to_their_platform(evidence, name):
    if "log" in evidence:
        evidence = {"log": f"W0101 10:00:00.000000       1 main.go:1] {evidence['log']}"}
    assert context(**evidence).autoscaler.provider.name == name


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ("RequestLimitExceeded: Request limit exceeded.", ErrorClass.THROTTLED),
        ("VcpuLimitExceeded: You have requested more vCPU capacity", ErrorClass.QUOTA),
        ("googleapi: Error 403: Quota 'CPUS' exceeded", ErrorClass.QUOTA),
        ("User is not authorized to perform: autoscaling:SetDesiredCapacity", ErrorClass.FORBIDDEN),
        ("scale.up.error.ip.space.exhausted", ErrorClass.ADDRESSES),
        ("insufficient capacity, with fleet error(s), MaxFleetCountExceeded", ErrorClass.QUOTA),
        ("insufficient capacity, with fleet error(s), UnauthorizedOperation", ErrorClass.FORBIDDEN),
        ("AuthFailure.ServiceLinkedRoleCreationNotPermitted", ErrorClass.FORBIDDEN),
        ("ZonalAllocationFailed", ErrorClass.CAPACITY),
        ("WebIdentityErr: failed to retrieve credentials", ErrorClass.CREDENTIALS),
        ("placeholder-cannot-be-fulfilled", ErrorClass.NO_REASON),
        ("The image id does not exist", ErrorClass.OTHER),
    ],
)
def test_an_error_gets_its_class_on_any_platform(error, expected):
    assert classify_error(error) is expected
