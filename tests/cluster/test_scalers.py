import pytest

from decisions.cluster.encode import to_manifest
from decisions.cluster.state import ClusterState
from tests.builders import manifest, objects

WEB = {"scaleTargetRef": {"name": "web"}}
PAUSED = {"autoscaling.keda.sh/paused-replicas": "2"}


@pytest.mark.parametrize(
    ("kind", "spec", "annotations", "bounds"),
    [
        ("HorizontalPodAutoscaler", {"maxReplicas": 9}, {}, (1, 9)),
        ("HorizontalPodAutoscaler", {"minReplicas": 3, "maxReplicas": 9}, {}, (3, 9)),
        ("ScaledObject", {}, {}, (0, 100)),
        ("ScaledObject", {"minReplicaCount": 4, "maxReplicaCount": 8}, {}, (4, 8)),
        ("ScaledObject", {"minReplicaCount": 4}, PAUSED, (2, 2)),
    ],
)
def test_both_kinds_give_a_target_and_bounds(kind, spec, annotations, bounds):
    made = objects(manifest(kind, "any", "shop", annotations=annotations, spec=WEB | spec))
    scaler = ClusterState(made).scalers["shop", "Deployment", "web"]
    assert (scaler.least, scaler.most) == bounds
    assert objects(to_manifest(scaler)) == [scaler]


def test_a_scaled_object_outranks_its_own_hpa():
    made = objects([manifest(kind, "web", "shop", spec=WEB) for kind in ("ScaledObject", "HorizontalPodAutoscaler")])
    assert [scaler.kind for scaler in ClusterState(made).scalers.values()] == ["ScaledObject"]
