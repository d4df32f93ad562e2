"""What the causes that are a limit on growth have in common."""

from typing import NamedTuple

from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.words import counted

UNTIL_PODS_END = Waiting(helps=False, summary="The pod runs only if other pods end and leave room.")


class LimitRerun(NamedTuple):
    """What a re-run with the higher limit showed."""

    nodes: int | None = None
    """None unless it verified the change."""
    other_pods: int = 0
    """Other pending pods that the new limit also covers."""
    has_competing_pods: bool = False
    """Other pending pods need the same groups, and the new limit leaves them out."""

    @property
    def note(self) -> str:
        if self.has_competing_pods:
            return " That is for these pods alone: other pending pods may take the room first."
        return f" That also covers {counted(self.other_pods, 'other pending pod')}." if self.other_pods else ""
