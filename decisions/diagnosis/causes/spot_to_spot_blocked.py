from collections.abc import Iterator

from decisions.diagnosis.causes.shared.node import NodeDetection
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext
from decisions.karpenter.disruption_checks import SPOT_TO_SPOT_TYPES, Check


class SpotToSpotBlocked(NodeDetection, frozen=True, kw_only=True):
    cause = Cause.SPOT_TO_SPOT_BLOCKED
    docs = Docs(
        meaning="A spot node would replace a spot node, but the feature gate is off or too few types are cheaper.",
        confirm="The node has an `Unconsolidatable` event that names SpotToSpotConsolidation.",
        fix="Turn on the `SpotToSpotConsolidation` feature gate, and allow at least 15 cheaper instance types.",
    )
    setting_names = {Check.SPOT_GATE: "SpotToSpotConsolidation off"}

    is_gate_off: bool
    assumes_gate: bool = False
    cheaper: int | None = None
    """How many instance types."""

    def summary(self, context: WordingContext) -> str:
        types = f"it needs {SPOT_TO_SPOT_TYPES} cheaper instance types and has {self.cheaper}"
        if not self.is_gate_off:
            return f"Karpenter does not replace this spot node with another, because {types}."
        state = "is off by default, and Karpenter's settings were not read" if self.assumes_gate else "is off"
        summary = f"The node's pods would need another spot node, and the SpotToSpotConsolidation feature gate {state}."
        return f"{summary} The gate alone would not replace the node: {types}." if self._has_too_few else summary

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        gate = "Turn on the SpotToSpotConsolidation feature gate (Helm: settings.featureGates.spotToSpotConsolidation)."
        if not self._has_too_few:
            yield Advice(gate)
        else:
            also = ", and turn on that gate" if self.is_gate_off else ""
            yield Advice(f"If the node is mostly idle, allow more and smaller instance types in the NodePool{also}.")

    @property
    def _has_too_few(self) -> bool:
        return self.cheaper is not None and self.cheaper < SPOT_TO_SPOT_TYPES
