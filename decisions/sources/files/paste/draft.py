"""What the readers of one paste have found so far, and where they are."""

from functools import cached_property

from msgspec import Struct, field

from decisions.karpenter.messages import KarpenterMessage
from decisions.sources.files.collector import Collector
from decisions.sources.files.paste.wrapping import Wrapping


class Context(Struct):
    """What the last command or heading says of the output below it."""

    kind: str = ""
    name: str = ""
    namespace: str = ""
    group: str = ""


class Description(Struct):
    """The output of `kubectl describe` for one object: each heading, with its value and the lines below it."""

    context: Context
    sections: list[tuple[str, list[str]]] = []
    first: dict[str, list[str]] = {}
    """The first section under each heading."""
    cut: bool = False
    mentions_affinity: bool = False


class Draft(Struct, dict=True):
    lines: list[str]
    collector: Collector
    context: Context = field(default_factory=Context)
    log: list[str] = []
    """One text for each record."""
    karpenter_log: list[KarpenterMessage] = []
    karpenter_table: str = ""
    """The kind that the last header of a table of Karpenter's objects stands for."""
    descriptions: list[Description] = []
    statuses: list[list[str]] = []
    metrics: list[str] = []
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
