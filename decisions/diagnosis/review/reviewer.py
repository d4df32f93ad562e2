"""The interface of an autoscaler: it reviews a frame, and `analyse` joins the reviews."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from decisions.diagnosis.analysis import Autoscaler, Finding, GapDetail, Group, NodeReport, ScaleDown, ScaleUp, Workload
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.zones import Zones
from decisions.diagnosis.cost_figures import Freed
from decisions.diagnosis.memory.memory import Memory


class Review(Struct, frozen=True, kw_only=True):
    autoscaler: Autoscaler | None = None
    """None when it does not run here."""
    workloads: Sequence[Workload] = ()
    """Two autoscalers may judge the same pod."""
    groups: Sequence[Group] = ()
    scale_ups: Sequence[ScaleUp] = ()
    scale_downs: Sequence[ScaleDown] = ()
    findings: Sequence[Finding] = ()
    nodes: Sequence[NodeReport] = ()
    """A later autoscaler's report on a node takes the place of an earlier one's."""
    freed: Sequence[Freed] = ()
    unchecked: int = 0
    """Held nodes that were not re-run without their holders."""
    gaps: Sequence[GapDetail] = ()


Reviewer = Callable[[AnalysisContext, Zones, Memory], tuple[Review, Memory]]
"""Adds what it learnt to the Memory for the next frame. The last frame's is in the context."""
