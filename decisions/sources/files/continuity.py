"""Whether two frames can be of one cluster."""

from datetime import datetime
from typing import NamedTuple

from decisions.cluster.errors import InputError
from decisions.diagnosis.frame import Frame


class FrameIdentity(NamedTuple):
    at: datetime | None
    nodes: frozenset[str]
    lasting: frozenset[str]
    """The UIDs of objects that outlive nodes. Their names would not do, since every cluster has a kube-system."""


def identity_after(before: FrameIdentity | None, frame: Frame) -> FrameIdentity | None:
    """What to compare the next frame with. Refuses a frame that plainly is of another cluster than the one before."""
    cluster = frame.cluster
    objects = (*cluster.namespaces.values(), *cluster.controllers.values(), *cluster.config_maps)
    own = FrameIdentity(
        frame.at, frozenset(cluster.nodes), frozenset(filter(None, (item.metadata.uid for item in objects)))
    )
    if not (own.nodes and own.lasting):
        return before
    if before and before.nodes.isdisjoint(own.nodes) and before.lasting.isdisjoint(own.lasting):
        raise InputError(
            f"the frames of {before.at:%Y-%m-%d %H:%M:%S} and {own.at:%Y-%m-%d %H:%M:%S} UTC are not of one cluster: "
            "they share no node, namespace or workload. Give each cluster's frames on their own."
        )
    return own
