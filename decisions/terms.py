"""What each autoscaler calls things, and what shared decisions are called."""

from typing import NamedTuple

ANY_NAME = "*"
"""The name of a decision that runs with different names share."""


class Terms(NamedTuple):
    name: str = "the autoscaler"
    subject: str = "autoscaler"
    """Of a change to it."""
    flags: str = "flags"
    flag_prefix: str = "--"
    last_loop: str = "Last loop"
    group: str = "group"
    groups_title: str = "Node groups"
    limit_title: str = "Target of maximum"
    target_title: str = "Target"
    only_pools: bool = False

    @property
    def title(self) -> str:
        return self.name.capitalize()

    @property
    def group_title(self) -> str:
        return self.group[0].upper() + self.group[1:]


_KARPENTER = Terms(
    name="Karpenter",
    subject="Karpenter",
    flags="settings",
    flag_prefix="",
    last_loop="Last scheduling run",
    group="NodePool",
    groups_title="NodePools",
    limit_title="Nearest limit",
    target_title="NodeClaims",
    only_pools=True,
)
_BOTH = Terms(groups_title="Groups and NodePools", limit_title="Use of limit")


def terms_of(kinds: str) -> Terms:
    """`kinds` is one autoscaler's kind, or several joined by spaces."""
    if kinds == "karpenter":
        return _KARPENTER
    return _BOTH if "karpenter" in kinds else Terms()


def workload_in_words(workload: str) -> str:
    """Takes `namespace/name`."""
    namespace, _, name = workload.rpartition("/")
    return f"short runs in {namespace}" if name == ANY_NAME else workload
