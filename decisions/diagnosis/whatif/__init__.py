"""What a change would do, before it is made: the same re-run, on a cluster that has been edited."""

from decisions.diagnosis.whatif.answer import Effect, Forecast, Growth, Outcome
from decisions.diagnosis.whatif.changes import GROUP_EXAMPLE, LIMIT_EXAMPLE, MOST_PODS, Changes, parse_changes
from decisions.diagnosis.whatif.forecast import Baseline, what_if

__all__ = [
    "GROUP_EXAMPLE",
    "LIMIT_EXAMPLE",
    "MOST_PODS",
    "Baseline",
    "Changes",
    "Effect",
    "Forecast",
    "Growth",
    "Outcome",
    "parse_changes",
    "what_if",
]
