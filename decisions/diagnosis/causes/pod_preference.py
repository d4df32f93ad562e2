from collections.abc import Iterator

from decisions.diagnosis.causes.shared.node import NodeDetection
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed
from decisions.karpenter.disruption_checks import Check


class PodPreference(NodeDetection, frozen=True, kw_only=True):
    cause = Cause.POD_PREFERENCE
    docs = Docs(
        meaning="Karpenter could consolidate the node, but it respects a preference of one of its pods.",
        confirm="The pod has a preferred affinity or anti-affinity, or a `ScheduleAnyway` spread.",
        fix="Remove the preference, or set `PREFERENCE_POLICY=Ignore` (Karpenter 1.4 and later).",
    )
    setting_names = {Check.PREFERENCE: "scheduling preference"}

    pods: tuple[str, ...]
    has_policy: bool

    def summary(self, context: WordingContext) -> str:
        return (
            f"The node is not consolidated because of the preferences of {listed(list(self.pods), 3)}. Karpenter "
            "respects a preferred affinity or a ScheduleAnyway spread for as long as a new node could meet it."
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        policy = " PREFERENCE_POLICY=Ignore makes Karpenter ignore those of every pod." if self.has_policy else ""
        yield Advice(f"If the preference is not worth a node, remove it.{policy}")
