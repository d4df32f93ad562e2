"""A scale-up in a few sentences."""

from decisions.diagnosis.analysis import ScaleUp
from decisions.diagnosis.memory.scaling_history import TrackedScaleUp
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import counted, gist, listed, span


def summarise(scale_up: TrackedScaleUp, wording: WordingContext) -> str:
    report = scale_up.report
    shares = [f"{nodes} in {wording.name(group)}" for group, nodes in report.plan.items()]
    where = f" ({listed(shares)})" if len(shares) > 1 else f" in {wording.names(report.plan)}"
    purpose = f" for {listed(list(report.workloads), 3)}" if report.workloads else ""
    if scale_up.for_minimum:
        purpose += " to reach the minimum size"
    sentences = [f"The autoscaler asked for {counted(report.requested, 'node')}{where}{purpose}."]
    if report.needed is not None and report.pods is not None:
        need = report.needed or "none beyond those already asked for"
        sentences.append(f"The {counted(report.pods, 'pending pod')} needed {need}.")
        if scale_up.unplaced:
            sentences.append(f"{scale_up.unplaced} of these pods can use no new node.")
    if report.rerun not in (None, report.requested):
        sentences.append(f"The re-run gives {report.rerun}.")
    return " ".join([*sentences, *_ending(report)])


def _ending(report: ScaleUp) -> list[str]:
    took = f" after {span(report.finished_at - report.at)}" if report.finished_at and report.at else ""
    match report.outcome:
        case "ready":
            return [f"{'The node was' if report.requested == 1 else 'The nodes were'} ready{took}."]
        case "timed-out":
            return [f"The scale-up timed out{took}."]
        case "failed":
            return [f"The scale-up failed. {gist(report.evidence[-1].text)}"]
    return []
