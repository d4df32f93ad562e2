from collections.abc import Iterator
from typing import NamedTuple

from decisions.diagnosis.causes.shared.no_fit import NoFit
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs, check
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import counted

FLAG = "enable-dynamic-resource-allocation"
_OBJECTS = "resourceclaims,resourceclaimtemplates,deviceclasses,resourceslices"


class DeviceShortage(NamedTuple):
    driver: str
    asked: int
    offered: int


class ClaimUnmet(NoFit, frozen=True, kw_only=True):
    cause = Cause.CLAIM_UNMET
    docs = Docs(
        meaning="No node group's nodes offer the devices that the pod's resource claim (DRA) asks for.",
        confirm="The event says `cannot allocate all claims`. Compare the claim with `kubectl get resourceslices`.",
        fix="Add a node group whose nodes have the devices, or correct the claim.",
    )

    shortage: DeviceShortage | None = None
    missing: str | None = None
    """An object that does not exist, as `Kind name`."""
    allocated: str | None = None
    """A ResourceClaim that has its devices on an existing node."""
    unseen: tuple[str, ...] = ()
    """Groups with no node, whose devices are unknown."""
    is_refused: bool = True
    """False when only the scheduler has spoken."""

    def summary(self, context: WordingContext) -> str:
        if self.missing:
            return f"The pod's resource claim needs the {self.missing}, which does not exist."
        if self.allocated:
            return (
                f"The ResourceClaim {self.allocated} already has its devices on an existing node, which cannot take "
                "the pod. A new node cannot use that claim."
            )
        if self.shortage:
            driver, asked, offered = self.shortage
            summary = (
                f"The pod's resource claim asks for {counted(asked, 'device')} of {driver}, and "
                f"{self.new_node(context)} has {offered or 'none'}."
            )
        elif self.is_refused:
            summary = f"The autoscaler cannot allocate the pod's resource claims on {self.new_node(context)}."
        else:
            summary = "The scheduler cannot allocate the pod's resource claims on any node, and no scale-up is seen."
        if self.unseen:
            summary += f" The devices of {context.names(self.unseen)} are unknown, because no node shows them."
        return summary

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.missing:
            yield Advice(f"Create the {self.missing}, or correct its name where it is used.", "now")
        elif self.allocated:
            yield Advice("Make room on the claim's node, or give each pod its own claim with a ResourceClaimTemplate.")
        elif self.shortage and self.shortage.offered:
            driver, asked, offered = self.shortage
            yield Advice(f"Add a node group whose nodes have at least {counted(asked, 'device')} of {driver}.")
            yield Advice(f"If the pod can work with {counted(offered, 'device')}, lower the count in its claim.")
        else:
            if self.unseen:
                yield Advice(
                    f"If {context.names(self.unseen)} has the devices, keep one node in it. The autoscaler learns a "
                    "node group's devices from a node's ResourceSlices."
                )
            yield Advice("Add a node group whose nodes have the devices, and see that their DRA driver runs there.")
        command = context.pod.kubectl("get", _OBJECTS, "-o", "yaml")
        yield check("Compare the claim and its selectors with the devices that nodes offer.", command)


class ClaimsIgnored(ClaimUnmet, frozen=True, kw_only=True):
    """The autoscaler runs without dynamic resource allocation."""

    has_flag: bool

    def summary(self, context: WordingContext) -> str:
        why = f"--{FLAG} is off" if self.has_flag else "it is older than 1.32"
        return (
            "No node has the devices of the pod's resource claim free. The autoscaler adds no node for devices, "
            f"because {why}."
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice("Add a node with the devices by hand.", "now")
        if self.has_flag:
            yield Advice(f"Set --{FLAG}=true on the autoscaler.", command=context.autoscaler.edit(), flags=(FLAG,))
        else:
            yield Advice(f"Upgrade the autoscaler to 1.32 or later, and set --{FLAG}=true.", flags=(FLAG,))
