"""What sets a workload's replicas: a HorizontalPodAutoscaler, or KEDA's ScaledObject."""

from collections.abc import Iterable

from decisions.cluster.wire import Count, Resource, Wire

SCALER_KINDS = ("HorizontalPodAutoscaler", "ScaledObject")
_KEDA_MOST = 100
_KEDA_PAUSED_AT = "autoscaling.keda.sh/paused-replicas"
SCALER_ANNOTATIONS = (_KEDA_PAUSED_AT,)


class ScaleTarget(Wire, frozen=True):
    kind: str = "Deployment"
    name: str = ""


class ScalerSpec(Wire, frozen=True):
    """The fields of both kinds. Read them through `ReplicaScaler`."""

    scale_target_ref: ScaleTarget = ScaleTarget()
    min_replicas: Count = 1
    max_replicas: Count | None = None
    min_replica_count: Count = 0
    max_replica_count: Count = _KEDA_MOST


class ReplicaScaler(Resource, frozen=True):
    kind: str = ""
    spec: ScalerSpec = ScalerSpec()

    @property
    def target(self) -> tuple[str, str, str]:
        """The workload's namespace, kind and name."""
        return self.namespace, self.spec.scale_target_ref.kind, self.spec.scale_target_ref.name

    @property
    def least(self) -> int:
        """The fewest replicas of a workload that is not idle."""
        if self.kind != "ScaledObject":
            return self.spec.min_replicas
        return self.spec.min_replica_count if self._paused_at is None else self._paused_at

    @property
    def most(self) -> int | None:
        if self.kind != "ScaledObject":
            return self.spec.max_replicas
        return self.spec.max_replica_count if self._paused_at is None else self._paused_at

    @property
    def _paused_at(self) -> int | None:
        text = self.metadata.annotations.get(_KEDA_PAUSED_AT, "")
        return int(text) if text.isdecimal() and len(text) < 10 else None


def by_target(scalers: Iterable[ReplicaScaler]) -> dict[tuple[str, str, str], ReplicaScaler]:
    """A ScaledObject outranks the HorizontalPodAutoscaler that KEDA makes from it."""
    return {one.target: one for one in sorted(scalers, key=lambda one: one.kind == "ScaledObject")}
