"""The scale-ups of a paste, as an Analysis shows them."""

from collections.abc import Iterator

from msgspec.structs import replace

from decisions.diagnosis.analysis import ScaleUp
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.detect.cluster_autoscaler.inferred.outcomes import logged_outcome
from decisions.diagnosis.detect.cluster_autoscaler.inferred.scale_ups import messages_in_order, steps_of
from decisions.diagnosis.words import counted, evidence_of, listed


def logged_scale_ups(context: AnalysisContext) -> Iterator[ScaleUp]:
    time, messages = context.wording.time, messages_in_order(context.autoscaler)
    for number, step in enumerate(steps_of(context.partial), start=1):
        plan = {increase.group: increase.added for increase in step.plan}
        outcome, end = logged_outcome(step.plan, messages, step.place, context.autoscaler)
        yield ScaleUp(
            id=f"said-{number}",
            at=time(step.message.at),
            plan=plan,
            requested=step.added,
            before={increase.group: increase.before for increase in step.plan if increase.before is not None},
            outcome=outcome,
            finished_at=time(end.at) if end else None,
            summary=f"The autoscaler asked for {counted(step.added, 'node')} in {listed(list(plan))}.",
            evidence=tuple(replace(item, at=time(item.at)) for item in evidence_of(step.message, end)),
        )
