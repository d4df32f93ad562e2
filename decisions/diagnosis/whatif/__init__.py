"""What a change would do, before it is made: the same re-run, on a cluster that has been edited."""

from decisions.diagnosis.whatif.changes import GROUP_EXAMPLE, MOST_PODS, Changes, parse_changes
from decisions.diagnosis.whatif.forecast import Forecast, Growth, what_if

__all__ = ["GROUP_EXAMPLE", "MOST_PODS", "Changes", "Forecast", "Growth", "parse_changes", "what_if"]
