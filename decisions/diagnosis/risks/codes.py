"""Every risk code. A code is part of the contract: it is never renamed or reused."""

from enum import StrEnum


class RiskCode(StrEnum):
    """The worst first. `label` is a short heading for people."""

    label: str

    def __new__(cls, code: str, label: str = "") -> "RiskCode":
        risk = str.__new__(cls, code)
        risk._value_, risk.label = code, label
        return risk

    CANNOT_BE_REPLACED = "cannot-be-replaced", "Its pods could not be replaced"
    CANNOT_SCALE_FROM_ZERO = "cannot-scale-from-zero", "Its node group could not grow from zero"
    HPA_EXCEEDS_CAPACITY = "hpa-exceeds-capacity", "It cannot reach its maximum replicas"
    ROLLOUT_BLOCKED = "rollout-blocked", "Its next rollout would be stuck"
    ZONE_LOSS = "zone-loss", "A zone outage would leave pods without a node"
    DRAIN_BLOCKED = "drain-blocked", "Its nodes cannot be drained"
