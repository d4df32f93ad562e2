"""What the causes about a pod's requests have in common."""

from collections.abc import Iterator
from typing import NamedTuple

from decisions.cluster.podspec import PodSpec
from decisions.cluster.quantity import Resources, describe_amount, format_amount, parse_amount
from decisions.diagnosis.causes.shared.no_fit import NoFit
from decisions.diagnosis.changes.actions import AddGroup, LowerRequests, PatchPod
from decisions.diagnosis.changes.margins import is_divisible, request_within
from decisions.diagnosis.detection import Advice, Observation
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed
from decisions.scheduler.requests import container_requests, is_sidecar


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
    needed: Resources = {}
    """The allocatable resources that a node must have, with its DaemonSet pods."""

    @property
    def requests(self) -> str:
        return listed([shortage.request for shortage in self.shortages])

    def injected_share(self, context: WordingContext) -> str:
        """Says what the manifest does not show, or nothing."""
        spec, shares = self.on.spec or PodSpec(), []
        for container in (*spec.containers, *filter(is_sidecar, spec.init_containers)):
            asked = container_requests(container) if container.name in context.pod.definition.injected else {}
            amounts = [
                describe_amount(one.resource, asked[one.resource]) for one in self.shortages if asked.get(one.resource)
            ]
            if amounts:
                shares.append(f"{listed(amounts)} for the injected container {container.name}")
        return f" The request includes {listed(shares)}." if shares else ""

    def lower_requests(self) -> Iterator[Advice]:
        most, first = self.largest_requests, self.shortages[0]
        if most and all(most.values()) and all(map(is_divisible, most)):
            amounts = listed([describe_amount(name, request_within(name, amount)) for name, amount in most.items()])
            fits = listed([format_amount(name, amount) for name, amount in most.items()])
            summary = f"Request at most {amounts}, if the pod can work with that. That leaves a margin below {fits}."
            if self.on.spec and self.smaller:
                yield Advice(
                    summary + _by_container(self.on.spec, self.smaller), action=PatchPod(self.on.spec, self.smaller)
                )
            else:
                asked = {one.resource: one.requested or 0 for one in self.shortages}
                lowered = {name: request_within(name, amount) for name, amount in most.items()}
                yield Advice(f"{summary} A real node may have less.", action=LowerRequests(asked, lowered))
        elif not self.is_simulated and is_divisible(first.resource):
            yield Advice(f"Lower the pod's {first.resource} request, if it can work with less.")

    def larger_nodes(self, context: WordingContext) -> Advice:
        if not self.needed:
            return Advice("Add a node group with larger nodes.")
        sizes = listed([describe_amount(name, rounded_up(name, amount)) for name, amount in self.needed.items()])
        larger = AddGroup(resources=self.needed, like=self.group)
        return self.add_group(context, larger, having=f"at least {sizes} allocatable")


def _by_container(old: PodSpec, new: PodSpec) -> str:
    """With several containers, the pod's total is not the number to write in a manifest."""
    pairs = list(zip(old.containers + old.init_containers, new.containers + new.init_containers, strict=True))
    changes = [
        f"{describe_amount(resource, amount)} for {after.name}"
        for before, after in pairs
        for resource, amount in container_requests(after).items()
        if amount != container_requests(before).get(resource)
    ]
    return f" In the manifest, set {listed(changes, 9)}." if changes and len(pairs) > 1 else ""


def rounded_up(resource: str, amount: int) -> int:
    """So that the amount is still enough once it is printed."""
    return amount if parse_amount(resource, format_amount(resource, amount)) == amount else amount + 2**20


class LargestNode(Observation, frozen=True):
    """One resource of the largest node that a paste shows."""

    node: str | None
    resource: str
    allocatable: int
    daemonsets: tuple[tuple[str, int], ...]

    @property
    def free(self) -> int:
        return self.allocatable - sum(amount for _, amount in self.daemonsets)

    def text(self, context: WordingContext) -> str:
        text = f"{self.node or 'The node'} has {describe_amount(self.resource, self.allocatable)} allocatable"
        names, taken = [name for name, _ in self.daemonsets], self.allocatable - self.free
        return f"{text}; {listed(names, 6)} request {format_amount(self.resource, taken)}" if names else text
