"""Checks one cluster by collecting it once."""

from collections.abc import Iterator
from datetime import UTC, datetime

from dashboard.cli.doctor.check import Check, Result, check_of
from dashboard.cli.doctor.karpenter import check_karpenter
from decisions.cluster.errors import InputError
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.diagnosis.analyse import analyse
from decisions.diagnosis.analysis import Analysis, Autoscaler
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context_builder import build_context
from decisions.diagnosis.detect.cluster_autoscaler.health import autoscaler_fault, version_skew
from decisions.diagnosis.frame import Frame, Options, Source
from decisions.diagnosis.memory.memory import Memory
from decisions.diagnosis.review.cluster_autoscaler.gaps import FULL_VERBOSITY
from decisions.diagnosis.review.gaps import GapCode
from decisions.diagnosis.wording.verdicts import verdict_of
from decisions.diagnosis.words import first_few
from decisions.sources.aws.membership import comes_from_a_group, is_on_aws
from decisions.sources.kubernetes.kinds import KARPENTER_KINDS, KINDS
from decisions.sources.kubernetes.permissions import unwatchable_kinds
from decisions.sources.live import Connection, collect

_NAMES_SHOWN = 3


def check_cluster(connection: Connection, options: Options) -> list[Check]:
    try:
        frame = collect(connection, datetime.now(UTC)).frame
        unwatchable = [kind.qualified for kind in unwatchable_kinds(connection) if kind.name in frame.cluster.listed]
        return check_frame(frame, connection, options, unwatchable)
    except InputError as error:
        return [Check(Result.FAIL, "access", str(error))]


def check_frame(frame: Frame, connection: Connection, options: Options, unwatchable: list[str]) -> list[Check]:
    context = build_context(frame, Memory(), options)
    analysis, _ = analyse(frame, Memory(), options)
    has_metrics = frame.metrics or frame.karpenter_metrics
    return [
        Check(Result.OK, "access", f"The API server answers. Its version is {frame.server_version or 'unknown'}."),
        *_objects(frame, unwatchable),
        *(
            _cluster_autoscaler(context, analysis)
            if context.has_cluster_autoscaler
            else _gaps(frame, "log", Source.LOG)
        ),
        *check_karpenter(context),
        *(_gaps(frame, "metrics", Source.METRICS) or ([Check(Result.OK, "metrics", "Read.")] if has_metrics else [])),
        *(_groups(frame, analysis) if context.has_cluster_autoscaler else ()),
        *(_gaps(frame, "AWS", Source.CLOUD) or [_aws(frame, connection)]),
    ]


def _cluster_autoscaler(context: AnalysisContext, analysis: Analysis) -> list[Check]:
    faults = _faults(context, analysis.autoscaler)
    is_faulty = any(check.subject == "autoscaler" for check in faults)
    return [
        *(check for check in _autoscaler(context.autoscaler) if check.result is not Result.OK or not is_faulty),
        *faults,
        *_status(analysis),
        *_log(context),
    ]


def _gaps(frame: Frame, subject: str, *sources: Source, result: Result = Result.WARN) -> list[Check]:
    return [Check(result, subject, gap.text) for gap in frame.gaps if gap.source in sources]


def _objects(frame: Frame, unwatchable: list[str]) -> list[Check]:
    result = Result.WARN if {"Pod", "Node"} <= frame.cluster.listed else Result.FAIL
    checks = _gaps(frame, "objects", Source.CLUSTER, Source.EVENTS, result=result)
    if unwatchable:
        text = f"No permission to watch {', '.join(unwatchable)}, so each collection lists them in full."
        checks.append(Check(Result.WARN, "objects", f"{text} Grant watch on them, as deploy/rbac.yaml does."))
    count = sum(kind.name in frame.cluster.listed for kind in (*KINDS, *KARPENTER_KINDS))
    return checks or [Check(Result.OK, "objects", f"All {count} kinds can be listed and watched.")]


def _faults(context: AnalysisContext, autoscaler: Autoscaler) -> list[Check]:
    fault = autoscaler_fault(context)
    # Where Karpenter has taken its place, an autoscaler that is down is no fault.
    checks = [Check(Result.WARN, "autoscaler", autoscaler.summary)] if autoscaler.state == "down" and not fault else []
    for result, subject, found in (
        (Result.FAIL, "autoscaler", fault),
        (Result.WARN, "version", version_skew(context.frame, context.autoscaler)),
    ):
        if found:
            checks.append(check_of(result, subject, verdict_of(found, context.wording)))
    return checks


def _autoscaler(observed: ObservedAutoscaler) -> Iterator[Check]:
    pods = observed.installation.pods
    if observed.version is None:
        text = f"{observed.version_note} If that is wrong, set the cluster's --autoscaler-version."
        yield Check(Result.WARN, "autoscaler", text)
    elif observed.version_note:
        yield Check(Result.WARN, "autoscaler", f"{observed.version_note} A newer Whyscale may model it.")
    else:
        yield Check(Result.OK, "autoscaler", f"Version {observed.version}{f', in {pods[0].key}' if pods else ''}.")


def _status(analysis: Analysis) -> list[Check]:
    gaps = (gap for gap in analysis.gap_details if gap.code == GapCode.STATUS)
    checks = [Check(Result.WARN, "status", gap.text, gap.command or "") for gap in gaps]
    return checks or [Check(Result.OK, "status", "The status ConfigMap is read.")]


def _log(context: AnalysisContext) -> Iterator[Check]:
    gaps = _gaps(context.frame, "log", Source.LOG)
    yield from gaps
    level = context.autoscaler.verbosity
    if level is not None and level < FULL_VERBOSITY:
        text = f"The autoscaler runs at --v={level}, which leaves out its reasons for each pod and group. Set --v=4."
        yield Check(Result.WARN, "log level", text, context.wording.autoscaler.edit() or "")
    elif not gaps:
        yield Check(Result.OK, "log", f"It is read{'' if level is None else f', at --v={level}'}.")


def _groups(frame: Frame, analysis: Analysis) -> Iterator[Check]:
    if "Node" not in frame.cluster.listed:
        return
    expected = {name for name, node in frame.cluster.nodes.items() if comes_from_a_group(node)}
    matched = {node.name for node in analysis.nodes if node.group}
    fix = "Set the cluster's --group-label to the node label that names each group, or give it AWS access."
    if unmatched := sorted(expected - matched):
        text = f"Nodes in no known group: {len(unmatched)} of {len(expected)} ({first_few(unmatched, _NAMES_SHOWN)})."
        yield Check(Result.WARN, "groups", f"{text} {fix}")
    with_nodes = {node.group for node in analysis.nodes}
    if lost := [group.name for group in analysis.groups if group.registered and group.name not in with_nodes]:
        text = f"The autoscaler counts nodes in {first_few(lost, _NAMES_SHOWN)}, but none is matched."
        yield Check(Result.WARN, "groups", f"{text} {fix}")
    if not (unmatched or lost):
        yield Check(Result.OK, "groups", f"Groups: {len(analysis.groups)}. Nodes matched to them: {len(matched)}.")


def _aws(frame: Frame, connection: Connection) -> Check:
    if frame.cloud.has_groups:
        return Check(Result.OK, "AWS", f"Auto Scaling groups read: {len(frame.cloud.groups)}.")
    if frame.replies.instance_types:
        return Check(Result.OK, "AWS", f"Instance types read: {len(frame.replies.instance_types)}.")
    if connection.aws and "NodePool" in frame.cluster.listed and any(map(is_on_aws, frame.cluster.nodes.values())):
        return Check(Result.OK, "AWS", "Not read: no node class of Karpenter's was found.")
    return Check(
        Result.OK, "AWS", "Not read: no node runs on AWS." if connection.aws else "Not read: it is turned off."
    )
