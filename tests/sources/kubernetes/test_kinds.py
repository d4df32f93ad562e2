from pathlib import Path

import yaml

from decisions.cluster.decode import RESOURCE_TYPES
from decisions.sources.kubernetes.kinds import KARPENTER_KINDS, KINDS, MACHINE_KINDS

READ = [*KINDS, *KARPENTER_KINDS, *(kind for kinds in MACHINE_KINDS.values() for kind in kinds)]


def test_every_kind_that_can_be_decoded_is_read():
    from_files = {"NodeGroupDeclaration"}
    assert {kind.name for kind in READ} | {"ConfigMap", "Lease"} | from_files == {"Pod", *RESOURCE_TYPES}


def test_the_shipped_role_grants_what_is_read_and_no_more():
    documents = yaml.safe_load_all((Path(__file__).parents[3] / "deploy/rbac.yaml").read_text())
    [rules] = [document["rules"] for document in documents if document["kind"] == "ClusterRole"]
    granted = {
        (group, resource, verb)
        for rule in rules
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }
    assert granted == {(kind.group, kind.resource, verb) for kind in READ for verb in ("list", "watch")}
