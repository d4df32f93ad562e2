"""What the readers of one paste have found so far, and where they are."""

from dataclasses import dataclass, field
from functools import cached_property

from decisions.karpenter.messages import KarpenterMessage
from decisions.sources.files.collector import Collector
from decisions.sources.files.paste.wrapping import Wrapping


@dataclass
class Context:
    """What the last command or heading says of the output below it."""

    kind: str = ""
    name: str = ""
    namespace: str = ""
    group: str = ""


@dataclass
class Description:
    """The output of `kubectl describe` for one object: each heading, with its value and the lines below it."""

    context: Context
    sections: list[tuple[str, list[str]]] = field(default_factory=list)
    first: dict[str, list[str]] = field(default_factory=dict)
    """The first section under each heading."""
    cut: bool = False
    mentions_affinity: bool = False


@dataclass
class Draft:
    lines: list[str]
    collector: Collector
    context: Context = field(default_factory=Context)
    log: list[str] = field(default_factory=list)
    """One text for each record."""
    karpenter_log: list[KarpenterMessage] = field(default_factory=list)
    karpenter_table: str = ""
    """The kind that the last header of a table of Karpenter's objects stands for."""
    descriptions: list[Description] = field(default_factory=list)
    statuses: list[list[str]] = field(default_factory=list)
    metrics: list[str] = field(default_factory=list)
    describing_until: int = -1
    """The line after the last that belonged to a description."""
    tried_until: int = 0
    """The end of the last block that was read as a fragment. Its lines are not read as a block again."""
    understood_until: int = 0
    not_status_until: int = 0
    not_record_until: int = 0
    not_object_until: int = 0

    @cached_property
    def wrapping(self) -> Wrapping:
        return Wrapping(self.lines)
