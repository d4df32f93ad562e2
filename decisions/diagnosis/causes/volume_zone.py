from collections.abc import Iterator

from decisions.diagnosis.causes.shared.advice import groups_check
from decisions.diagnosis.causes.shared.no_fit import NoFit
from decisions.diagnosis.causes.shared.node_pool import pool_advice, the_pool
from decisions.diagnosis.changes.actions import AddGroup, PoolAction
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed


class VolumeZone(NoFit, frozen=True, kw_only=True):
    cause = Cause.VOLUME_ZONE
    docs = Docs(
        meaning="The pod's PersistentVolume is in a zone that no node group reaches.",
        confirm="See the node affinity in `kubectl describe pv`.",
        fix="Add a node group in that zone, or move the data.",
    )

    claim: str | None = None
    zone: str | None = None
    zone_keys: tuple[str, ...] = ()
    """The labels by which the volume names its zone."""
    group_zones: tuple[str, ...] = ()
    lacks_label: bool = False
    """The nearest group is in that zone, without the label."""

    @property
    def in_zone(self) -> AddGroup | None:
        return AddGroup(labels=dict.fromkeys(self.zone_keys, self.zone), zones=(self.zone,)) if self.zone else None

    def summary(self, context: WordingContext) -> str:
        volume = f"The volume of the PVC {self.claim}" if self.claim else "The pod's volume"
        if self.lacks_label:
            lacks = f"{context.name(self.group)} is in {self.zone} and lacks the label"
            return f"{volume} needs the label {listed(list(self.zone_keys))}; {lacks}."
        if self.is_simulated and not self.zone:
            return f"{volume} has a node affinity that no new node can match."
        summary = (
            f"{volume} can be used only in {self.zone or 'one zone'}, and no node group adds nodes there for the pod."
        )
        summary += f" The groups are in {listed(list(self.group_zones))}." if self.group_zones else ""
        return summary + self.assuming("no group spans several zones")

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.lacks_label:
            yield Advice(f"Run the volume's CSI driver on {context.name(self.group)}, which sets that label.")
        elif self.is_simulated and not self.zone:
            yield Advice("Make room on a node that the volume reaches.", "now")
        else:
            yield self.add_group(context, self.in_zone, self.zone or "that zone")
        yield Advice("Copy the data to a volume that a node group reaches, by snapshot and restore.")
        if not self.is_simulated:
            yield groups_check(context)


class VolumeOutsidePool(VolumeZone, frozen=True, kw_only=True):
    lacks_subnet: bool = False
    changes: tuple[PoolAction, ...] = ()

    def summary(self, context: WordingContext) -> str:
        volume = f"The volume of the PVC {self.claim}" if self.claim else "The pod's volume"
        zones = f"only in {listed(list(self.group_zones))}" if self.group_zones else "elsewhere"
        return (
            f"{volume} can be used only in {self.zone or 'one place'}, and {the_pool(self.group)} launches nodes for "
            f"the pod {zones}.{' Its node class has no subnet in that zone.' if self.lacks_subnet else ''}"
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        zone = self.zone or "the volume's zone"
        yield from pool_advice(
            self.changes, f"Allow {zone} in the pod and the NodePool, with a subnet there in its class."
        )
        yield Advice("Copy the data to a volume in a zone that the NodePool reaches, by snapshot and restore.")
