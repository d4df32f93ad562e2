"""Our own minimal definitions of Karpenter's kinds, and objects of them. They check the fields that fixes change."""

from tests.live.processes import wait_until
from tests.live.sources.helpers import manifest

CORE, AWS = "karpenter.sh/v1", "karpenter.k8s.aws/v1"
_TEXT, _OPEN = {"type": "string"}, {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def _object(**properties):
    return {"type": "object", "properties": properties}


def _list(items):
    return {"type": "array", "items": items}


_REQUIREMENT = _object(
    key=_TEXT,
    operator=_TEXT | {"enum": ["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte"]},
    values=_list(_TEXT),
    minValues={"type": "integer", "minimum": 1, "maximum": 50},
)
_TAINTS = _list(_object(key=_TEXT, value=_TEXT, effect=_TEXT) | {"required": ["key", "effect"]})
_CLAIM = _object(
    requirements=_list(_REQUIREMENT),
    taints=_TAINTS,
    startupTaints=_TAINTS,
    nodeClassRef=_OPEN,
    resources=_OPEN,
    expireAfter=_TEXT,
    terminationGracePeriod=_TEXT,
)
_POOL = _object(
    template=_object(metadata=_OPEN, spec=_CLAIM),
    weight={"type": "integer"},
    limits={"type": "object", "additionalProperties": {"x-kubernetes-int-or-string": True}},
    disruption=_object(consolidationPolicy=_TEXT, consolidateAfter=_TEXT, budgets=_list(_OPEN)),
)
_KINDS = (
    (CORE, "NodePool", "nodepools", _POOL),
    (CORE, "NodeClaim", "nodeclaims", _CLAIM),
    (AWS, "EC2NodeClass", "ec2nodeclasses", _OPEN),
)


def install_definitions(admin):
    for api, kind, plural, spec in _KINDS:
        group = api.partition("/")[0]
        schema = {"openAPIV3Schema": _object(spec=spec, status=_OPEN)}
        version = {"name": "v1", "served": True, "storage": True, "schema": schema}
        body = {"group": group, "scope": "Cluster", "names": {"kind": kind, "plural": plural}, "versions": [version]}
        admin.apply(
            manifest("CustomResourceDefinition", f"{plural}.{group}", None, "apiextensions.k8s.io/v1", spec=body)
        )
    for api, _, plural, _ in _KINDS:
        wait_until(lambda path=f"/apis/{api}/{plural}": admin.send("GET", path).status == 200, plural)
        wait_until(lambda api=api, plural=plural: plural in admin.send("GET", f"/apis/{api}").data.decode(), plural)


def create(admin, item):
    """With its status, since the definitions have no subresource for it. It goes with its definition."""
    return admin.request("POST", admin.path(item["apiVersion"], item["kind"]), item)


def node_class():
    subnets = [{"id": "subnet-0aaaaaaaaaaaaaaaa", "zone": "us-west-2a", "zoneID": "usw2-az1"}]
    status = {"subnets": subnets, "conditions": [{"type": "Ready", "status": "True"}]}
    made = manifest("EC2NodeClass", "default", None, AWS, spec={"userData": "TOKEN=hunter2"}, status=status)
    made["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}
    return made


def node_pool(name, **claim):
    reference = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"}
    spec = {"template": {"spec": {"nodeClassRef": reference, "requirements": [], **claim}}}
    return manifest(
        "NodePool", name, None, CORE, spec=spec, status={"conditions": [{"type": "Ready", "status": "True"}]}
    )
