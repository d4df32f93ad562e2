"""What the evidence lacks for Cluster Autoscaler's review, and how to get it."""

from collections.abc import Iterable, Iterator

from decisions.cluster_autoscaler.messages.types import Kind
from decisions.diagnosis.analysis import GapDetail
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.detect.cluster_autoscaler.group_faults.backoff import current_status
from decisions.diagnosis.detect.cluster_autoscaler.inferred.errors import unquoted_errors
from decisions.diagnosis.detect.cluster_autoscaler.pending.review import PendingReview
from decisions.diagnosis.frame import Source
from decisions.diagnosis.review.gaps import (
    EvidenceGap,
    GapCode,
    error_gaps,
    rerun_gaps,
    source_gap,
    too_many_workloads,
    unused_label,
)
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import WHOLE_CLUSTER, WITH_KARPENTER, counted, shortened

FULL_VERBOSITY = 4
# Once a paste's verdict has a command to run next, the commands of these would only distract.
_SECONDARY = (GapCode.LOG, GapCode.STATUS, GapCode.FLAGS)


def report_gaps(
    context: AnalysisContext, pending: PendingReview, *, has_check: bool, quoted: Iterable[Evidence] = ()
) -> tuple[GapDetail, ...]:
    """`has_check` when a verdict has a command that would settle it. `quoted` is the verdicts' evidence."""
    frame = context.frame
    gaps = [
        *(_error_gaps(context, quoted) if frame.is_partial else ()),
        *(_paste_gaps(context, pending) if frame.is_partial else ()),
        *filter(None, [unused_label(frame, context.options)]),
        *(autoscaler_gaps(context) if context.has_cluster_autoscaler else ()),
        *rerun_gaps(context),
    ]
    if frame.is_partial and has_check:
        gaps = [gap._replace(command=None) if gap.code in _SECONDARY else gap for gap in gaps]
    unread = (source_gap(gap, context.options.kube_context) for gap in frame.gaps if not gap.for_forecasts)
    return tuple(dict.fromkeys((*unread, *(gap.detail(context.options.kube_context) for gap in gaps))))


def _error_gaps(context: AnalysisContext, quoted: Iterable[Evidence]) -> Iterator[EvidenceGap]:
    texts = [
        f"The autoscaler may not {error.code} {error.resource}. Grant that to {error.detail}"
        if error.kind is Kind.FORBIDDEN
        else f"No verdict rests on this error in the log: {shortened(' '.join(error.text.split())).rstrip('.')}"
        for error in unquoted_errors(context.autoscaler, quoted)
    ]
    return error_gaps(texts, "The log")


def _paste_gaps(context: AnalysisContext, pending: PendingReview) -> Iterator[EvidenceGap]:
    autoscaler = context.autoscaler
    if said := autoscaler.latest(Kind.RECENTLY_UNREMOVABLE):
        text = f"The autoscaler skips {counted(said.count or 0, 'node')} that it could not remove earlier"
        command = context.wording.autoscaler.log("--since=15m")
        yield EvidenceGap(GapCode.SKIPPED_NODES, f"{text}, and logs why only every few minutes", command)
    if not (context.was_rerun and context.cluster.unbound_pods):
        text = "The text shows only part of the cluster, so nothing was re-run and no fix is verified"
        yield EvidenceGap(GapCode.PARTIAL, text, WITH_KARPENTER if context.karpenter else WHOLE_CLUSTER)
    yield from too_many_workloads(len(pending.unlisted))


def autoscaler_gaps(context: AnalysisContext) -> Iterator[EvidenceGap]:
    """Leaves out each source for which the frame has a gap of its own."""
    frame, autoscaler, commands = context.frame, context.autoscaler, context.wording.autoscaler
    if not frame.has_log_gap("cluster-autoscaler"):
        yield from _log_gaps(context)
    if not any(gap.source is Source.STATUS for gap in frame.gaps):
        yield from _status_gaps(context)
    assumed = "The autoscaler's flags are unknown, so its defaults are assumed"
    if not autoscaler.flags.known and commands.is_hidden:
        yield EvidenceGap(GapCode.FLAGS, f"{assumed}; the cluster's autoscaler profile may differ from them")
    elif not autoscaler.flags.known:
        yield EvidenceGap(GapCode.FLAGS, assumed, commands.kubectl("get", commands.target, "-o", "yaml"))
    if (note := autoscaler.version_note) and (context.was_rerun or not frame.is_partial):
        text = note.removesuffix(".") if autoscaler.version else f"{note} Give it with --autoscaler-version"
        yield EvidenceGap(GapCode.VERSION, text)
    if said := autoscaler.latest(Kind.TEMPLATE_INCOMPLETE):
        text = f"The autoscaler's own templates may be incomplete. It says: {said.text.splitlines()[0][:200]}"
        yield EvidenceGap(GapCode.TEMPLATES, text)


def _log_gaps(context: AnalysisContext) -> Iterator[EvidenceGap]:
    autoscaler, commands = context.autoscaler, context.wording.autoscaler
    verbosity = autoscaler.verbosity
    if not autoscaler.saw_log:
        text = f"No log: {context.wording.provider.why_no_log}" if commands.is_hidden else "No log"
        yield EvidenceGap(GapCode.LOG, text, commands.log())
    # A few pasted lines do not show the level.
    elif (
        verbosity is not None
        and verbosity < FULL_VERBOSITY
        and (autoscaler.flags.values("v") or not context.frame.is_partial)
    ):
        missing = "why it skips a group or keeps a node" if verbosity >= 2 else "why it refuses each pod on each group"
        level = f"is at --v={verbosity}" if autoscaler.flags.known else f"seems to be at --v={verbosity}"
        text = f"The log {level}, so it leaves out {missing}. Start the autoscaler with --v={FULL_VERBOSITY}"
        yield EvidenceGap(GapCode.LOG, text)


def _status_gaps(context: AnalysisContext) -> Iterator[EvidenceGap]:
    autoscaler = context.autoscaler
    unknown = "No status ConfigMap, so the groups' targets, limits and backoff may be unknown"
    if autoscaler.status is None and autoscaler.flags.enabled("write-status-configmap"):
        yield EvidenceGap(GapCode.STATUS, unknown, context.wording.autoscaler.status())
    elif autoscaler.status is None:
        yield EvidenceGap(GapCode.STATUS, f"{unknown}: start the autoscaler without --write-status-configmap=false")
    elif autoscaler.status.at and not current_status(context.frame, autoscaler):
        text = f"The status ConfigMap is out of date, from {autoscaler.status.at:%Y-%m-%d %H:%M} UTC"
        yield EvidenceGap(GapCode.STATUS, f"{text}: check that an autoscaler runs and may write it")
