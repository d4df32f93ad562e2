"""The controller's settings that change its decisions."""

import re
from collections.abc import Mapping
from datetime import timedelta

from msgspec import Struct, field

from decisions.cluster.process import KARPENTER_VARIABLES, Process
from decisions.cluster.times import parse_duration
from decisions.karpenter.versions import KarpenterFeatures

_TRUE = ("1", "t", "true")
_OVERHEAD, _LONGEST_BATCH = 0.075, timedelta(seconds=10)


class KarpenterSettings(Struct, frozen=True):
    features: KarpenterFeatures = field(default_factory=KarpenterFeatures)
    ignores_preferences: bool = False
    """PREFERENCE_POLICY=Ignore."""
    relaxes_min_values: bool = False
    """MIN_VALUES_POLICY=BestEffort."""
    spot_to_spot: bool = False
    has_overlays: bool = False
    memory_overhead: float = _OVERHEAD
    reserved_interfaces: int = 0
    longest_batch: timedelta = _LONGEST_BATCH
    elects_leader: bool = True
    is_known: bool = False
    """False when these are only the defaults."""


def given_settings(process: Process) -> dict[str, str]:
    """A variable whose value comes from a ConfigMap or a Secret is left out."""
    return {one.name: one.value for one in process.env if one.value and one.name in KARPENTER_VARIABLES}


def settings_from(given: Mapping[str, str] | None, features: KarpenterFeatures) -> KarpenterSettings:
    """A value that cannot be read, or that this version does not have, leaves the default."""
    if given is None:
        return KarpenterSettings(features)
    pairs = (gate.partition("=") for gate in given.get("FEATURE_GATES", "").split(","))
    gates = {name.strip(): value.strip().lower() in _TRUE for name, _, value in pairs}
    overhead, interfaces = given.get("VM_MEMORY_OVERHEAD_PERCENT", ""), given.get("RESERVED_ENIS", "")
    return KarpenterSettings(
        features,
        ignores_preferences=features.has_preference_policy and given.get("PREFERENCE_POLICY") == "Ignore",
        relaxes_min_values=features.has_min_values_policy and given.get("MIN_VALUES_POLICY") == "BestEffort",
        spot_to_spot=gates.get("SpotToSpotConsolidation", False),
        has_overlays=gates.get("NodeOverlay", False),
        memory_overhead=float(overhead) if re.fullmatch(r"0|0?\.[0-9]{1,12}", overhead) else _OVERHEAD,
        reserved_interfaces=int(interfaces) if re.fullmatch(r"[0-9]{1,3}", interfaces) else 0,
        longest_batch=parse_duration(given.get("BATCH_MAX_DURATION", "")) or _LONGEST_BATCH,
        elects_leader=given.get("DISABLE_LEADER_ELECTION", "").lower() not in _TRUE,
        is_known=True,
    )
