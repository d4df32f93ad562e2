"""What the causes about a pod's requests have in common."""

from collections.abc import Iterator
from typing import NamedTuple

from decisions.cluster.podspec import PodSpec
from decisions.cluster.quantity import Resources, describe_amount, format_amount, parse_amount
from decisions.diagnosis.actions import PatchPod
from decisions.diagnosis.causes.shared.no_fit import NoFit
from decisions.diagnosis.detection import Advice
from decisions.diagnosis.words import listed


class Shortage(NamedTuple):
    """One resource of a node. `free` is what its DaemonSet pods leave."""

    resource: str
    requested: int | None = None
    allocatable: int | None = None
    free: int | None = None

    def amount(self, amount: int | None) -> str:
        return format_amount(self.resource, max(amount or 0, 0))

    @property
    def request(self) -> str:
        if self.resource == "pods":
            return "a pod slot"
        return describe_amount(self.resource, self.requested) if self.requested else self.resource


class TooLittleRoom(NoFit, frozen=True, kw_only=True):
    shortages: tuple[Shortage, ...]
    largest_requests: Resources = {}
    """The most that would fit."""
    smaller: PodSpec | None = None
    """The spec with those requests. None when the size of a real node is not known."""

    @property
    def requests(self) -> str:
        return listed([shortage.request for shortage in self.shortages])

    def lower_requests(self) -> Iterator[Advice]:
        most = self.largest_requests
        if most and all(most.values()):
            amounts = listed([describe_amount(name, amount) for name, amount in most.items()])
            summary = f"Request at most {amounts}, if the pod can work with that."
            if self.on.spec and self.smaller:
                yield Advice(summary, action=PatchPod(self.on.spec, self.smaller))
            else:
                yield Advice(f"{summary} Leave a margin, since a real node may have less.")
        elif not self.is_simulated and (resource := self.shortages[0].resource) != "pods":
            yield Advice(f"Lower the pod's {resource} request, if it can work with less.")


def rounded_up(resource: str, amount: int) -> int:
    """So that the amount is still enough once it is printed."""
    return amount if parse_amount(resource, format_amount(resource, amount)) == amount else amount + 2**20
