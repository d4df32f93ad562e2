import re
from collections.abc import Iterator
from datetime import timedelta
from typing import Literal

from decisions.diagnosis.causes.shared.advice import SAME_EVERY_LOOP
from decisions.diagnosis.causes.shared.no_fit import NoFit
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs, check
from decisions.diagnosis.verdict import Evidence, Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import shortened

TIME_TO_PROVISION = timedelta(minutes=1)
# The scheduler and Karpenter name the claim when no provisioner can help it.
_LOST = re.compile(r'persistentvolumeclaim \\?"?([\w.-]+)\\?"? (?:(not found)|is being deleted|bound to non)', re.I)


class VolumeUnbound(NoFit, frozen=True, kw_only=True):
    cause = Cause.VOLUME_UNBOUND
    docs = Docs(
        meaning="A PersistentVolumeClaim is missing, unbound, in use by another pod, or cannot be provisioned.",
        confirm="Read the events in `kubectl describe pvc`.",
        fix="Create the PVC, or repair its StorageClass.",
    )

    reasons: tuple[str, ...]
    """As the scheduler's filter gives them."""
    claim: str | None = None
    state: Literal["missing", "in-use", "new", "unbound"] = "unbound"

    @classmethod
    def from_reason(cls, reason: str, evidence: tuple[Evidence, ...] = ()) -> "VolumeUnbound":
        claim, missing = match.groups() if (match := _LOST.search(reason)) else (None, None)
        state: Literal["missing", "unbound"] = "missing" if missing else "unbound"
        return cls(evidence=evidence, reasons=(shortened(reason, 260),), claim=claim, state=state)

    def summary(self, context: WordingContext) -> str:
        summary = f"The pod cannot use one of its volumes, and a new node would not help: {'; '.join(self.reasons)}."
        return summary + (
            " The PVC is under a minute old, so its volume may still come." if self.state == "new" else ""
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.state == "in-use":
            yield Advice(f"Stop the other pod that uses {self.claim}, or give each pod a volume of its own.", "now")
        elif self.state == "missing":
            yield Advice(f"Create the PVC {self.claim}, or correct its name in the pod's volumes.", "now")
        else:
            if self.claim is None:
                yield Advice("Create the PVC if it is missing, or repair its StorageClass and provisioner.", "now")
            command = context.pod.kubectl("describe", "pvc", *filter(None, [self.claim]))
            yield check("Read the PVC's events, which give the provisioner's error.", command)

    def waiting(self, context: WordingContext) -> Waiting:
        if self.state == "new" or self.claim is None:
            return Waiting(summary="Waiting helps only if the volume is still being provisioned.")
        return SAME_EVERY_LOOP
