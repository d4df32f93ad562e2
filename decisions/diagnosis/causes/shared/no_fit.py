"""What the causes of "No template fits" have in common."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from decisions.cluster.cloud import Declaration
from decisions.cluster.names import HOSTNAME, ZONE_KEYS
from decisions.cluster.podspec import PodAffinity, PodSpec, WeightedTerm
from decisions.diagnosis.causes.shared.advice import SAME_EVERY_LOOP
from decisions.diagnosis.changes.actions import AddGroup, Declare, PatchPod
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.detection import Advice, Detection, Observation
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed


class Tested(NamedTuple):
    groups: tuple[str, ...] = ()
    """The nearest group, or those that the autoscaler named in its refusal. Events name none."""
    spec: PodSpec | None = None
    """The pod's whole spec. None when it was not simulated, and so cannot be patched."""


class NoFit(Detection, frozen=True, kw_only=True):
    on: Tested = Tested()

    @property
    def group(self) -> str:
        return self.subject or next(iter(self.on.groups), "")

    @property
    def is_simulated(self) -> bool:
        return self.on.spec is not None

    def new_node(self, context: WordingContext) -> str:
        any_of = "any of " if len(self.on.groups) > 1 else ""
        return f"a new node of {any_of}{context.names(self.on.groups)}" if self.on.groups else "a new node"

    def add_group(self, context: WordingContext, action: AddGroup | None, place: str = "", having: str = "") -> Advice:
        """Give `place`, or what the nodes are `having`."""
        like = f" like {context.name(self.group)}" if self.is_simulated else ""
        kind, also = (f"in {place}", f"be in {place}") if place else (f"whose nodes have {having}", f"have {having}")
        same = f"The nodes of that new group must also {also}."
        return Advice(f"Add a node group{like} {kind}.", action=action, for_same_group=same)

    def patch(self, **fields: object) -> PatchPod | None:
        return PatchPod(self.on.spec, replace(self.on.spec, **fields)) if self.on.spec else None

    def assuming(self, assumption: str) -> str:
        return f" This assumes that {assumption}." if self.certainty is Certainty.POSSIBLE else ""

    def waiting(self, context: WordingContext) -> Waiting:
        return SAME_EVERY_LOOP


def declare(context: WordingContext, group: str, declaration: Declaration, note: str = "") -> Advice:
    """Tells the autoscaler what the nodes of a group at zero are like."""
    name = context.name_in_fix(group)
    if setting := context.provider.declared_as(declaration):
        return Advice(f"On {name}, set {setting}.{note}", action=Declare(group, declaration))
    what = [format_labels({**declaration.labels, **declaration.resources}), *map(str, declaration.taints)]
    summary = f"Declare {listed(list(filter(None, what)))} in the node template of {name}, or keep one node in it."
    return Advice(summary + note, action=Declare(group, declaration))


def format_labels(labels: Mapping[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in sorted(labels.items()))


def domain_noun(key: str) -> str:
    if key in ZONE_KEYS:
        return "zone"
    return "node" if key == HOSTNAME else f"{key or 'topology'} domain"


def as_preferred(affinity: PodAffinity, key: str | None = None) -> PodAffinity:
    """With its required terms on this topology key, or all of them, made preferred."""
    moved = [term for term in affinity.required if key in (None, term.topology_key)]
    kept = tuple(term for term in affinity.required if term not in moved)
    return PodAffinity(kept, affinity.preferred + tuple(WeightedTerm(100, term) for term in moved))


class AtZero(Observation, frozen=True):
    """A group that has no node, or may have none."""

    group: str
    is_empty: bool

    def text(self, context: WordingContext) -> str:
        return f"{self.group} has no node" if self.is_empty else f"{self.group or 'The group'} can be at zero"
