"""One answer from all the frames of an incident."""

from collections.abc import Iterable

from msgspec.structs import replace

from decisions.cluster.errors import InputError
from decisions.cluster_autoscaler.simulator.rerun_cache import RerunCache
from decisions.diagnosis.analyse import analyse
from decisions.diagnosis.analysis import Analysis, Finding, ScaleDown, ScaleUp
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.memory.memory import Memory
from decisions.diagnosis.review.gaps import unused_label


def replay(frames: Iterable[Frame], options: Options) -> Analysis:
    """The last frame's analysis, with the latest version of every frame's findings, scale-ups and scale-downs."""
    memory, analysis, cache = Memory(), None, RerunCache()
    findings: dict[tuple[Cause, str], Finding] = {}
    scale_ups: dict[str, ScaleUp] = {}
    scale_downs: dict[str, ScaleDown] = {}
    for frame in frames:
        analysis, memory = analyse(frame, memory, options, cache)
        for finding in analysis.findings:
            findings[finding.cause, finding.subject] = finding if finding.at else replace(finding, at=analysis.at)
        scale_ups.update((scale_up.id, scale_up) for scale_up in analysis.scale_ups)
        scale_downs.update((scale_down.id, scale_down) for scale_down in analysis.scale_downs)
    if analysis is None:
        raise InputError("there is no frame to explain")
    return replace(
        analysis,
        findings=tuple(findings.values()),
        scale_ups=tuple(scale_ups.values()),
        scale_downs=tuple(scale_downs.values()),
    )


def last_frame(frames: Iterable[Frame], options: Options) -> tuple[Frame, Memory]:
    """The last frame, and what those before it taught."""
    memory, last = Memory(), None
    for frame in frames:
        if last is not None:
            _, memory = analyse(last, memory, options)
        last = frame
    if last is None:
        raise InputError("there is no frame to start from")
    if gap := unused_label(last, options):
        raise InputError(gap.detail().sentence)
    return last, memory
