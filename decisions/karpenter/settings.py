"""The controller's settings that change its decisions."""

from dataclasses import dataclass, field

from decisions.karpenter.versions import KarpenterFeatures


@dataclass(frozen=True, slots=True)
class KarpenterSettings:
    features: KarpenterFeatures = field(default_factory=KarpenterFeatures)
    ignores_preferences: bool = False
    """PREFERENCE_POLICY=Ignore."""
    relaxes_min_values: bool = False
    """MIN_VALUES_POLICY=BestEffort."""
    spot_to_spot: bool = False
    memory_overhead: float = 0.075
    reserved_interfaces: int = 0
