"""What the autoscaler said about a node, set beside the re-run."""

from datetime import timedelta

from decisions.cluster_autoscaler.messages.types import Block, Kind, Message
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context import AnalysisContext
from decisions.diagnosis.detect.scale_down.blocking_pods import CAUSES
from decisions.diagnosis.detect.scale_down.stay import Stay
from decisions.diagnosis.words import gist

_CAUSES = {
    Kind.NOT_AUTOSCALED: Cause.NOT_AUTOSCALED,
    Kind.AT_MINIMUM: Cause.MIN_SIZE_REACHED,
    Kind.SCALE_DOWN_DISABLED: Cause.SCALE_DOWN_DISABLED,
    Kind.UTILIZATION_HIGH: Cause.UTILIZATION_HIGH,
    Kind.NO_ROOM: Cause.NO_ROOM_ELSEWHERE,
    Kind.REMOVABLE: Cause.SCALE_DOWN_PENDING,
    Kind.UNNEEDED: Cause.SCALE_DOWN_PENDING,
}
_SIMULATED = (Kind.BLOCKED_BY_POD, Kind.NO_ROOM)
_UNHELD = (Cause.SCALE_DOWN_PENDING, Cause.SCALE_DOWN_STARVED, Cause.UNKNOWN)
_LINE_HOLDS = timedelta(minutes=1)
_FAILURE_HOLDS = timedelta(minutes=30)


def last_message(node: str, context: AnalysisContext) -> Message | None:
    """A failed simulation is not repeated for some minutes; the rest is said in every loop."""
    said = context.autoscaler.about_node(node, Kind.BLOCKED_BY_POD, *_CAUSES)
    if not said:
        return None
    flags = context.autoscaler.flags
    holds = _LINE_HOLDS + flags.duration(
        "unremovable-node-recheck-timeout" if said[-1].kind in _SIMULATED else "scan-interval"
    )
    return None if context.frame.timed and context.is_older(said[-1].at, holds) else said[-1]


def reconciled(node: str, found: Stay, said: Message | None, context: AnalysisContext) -> Stay:
    failures = context.autoscaler.about_node(node, Kind.SCALE_DOWN_FAILED) if found.cause in _UNHELD else []
    if failures and not context.is_older(failures[-1].at, _FAILURE_HOLDS):
        summary = f"The autoscaler tried to remove it, and failed: {gist(failures[-1].detail or failures[-1].text)}"
        return Stay(Cause.SCALE_DOWN_FAILED, summary, "Mend that error; it tries again.", certainty=Certainty.CONFIRMED)
    if said is None or found.cause is None:
        return found
    cause = _CAUSES.get(said.kind) or CAUSES.get(Block(said.code or Block.OTHER), Cause.UNKNOWN)
    if cause is found.cause:
        return found._replace(certainty=Certainty.CONFIRMED)
    if cause is Cause.SCALE_DOWN_PENDING and found.cause in (*_UNHELD, Cause.MIN_SIZE_REACHED):
        return found
    if _is_outdated(said, found, node, context):
        return found
    # Where the re-run sees nothing, or lacks the flags, the autoscaler knows better. Otherwise it is the fresher.
    if found.cause in _UNHELD or found.cause is Cause.NO_ROOM_ELSEWHERE or not context.autoscaler.flags.known:
        pod = f"{said.namespace}/{said.pod}" if said.namespace and said.pod else said.pod
        words = "It is unneeded." if cause is Cause.SCALE_DOWN_PENDING else gist(said.text)
        return Stay(cause, f"The autoscaler says: {words} The re-run differs: {found.summary}", pod=pod)
    summary = f"{found.summary} The autoscaler's last word differs: {cause.label.lower()}."
    return found._replace(summary=summary, certainty=found.certainty.at_most(Certainty.LIKELY))


def _is_outdated(said: Message, found: Stay, node: str, context: AnalysisContext) -> bool:
    if said.kind is Kind.NOT_AUTOSCALED:
        # It reads the cloud once a minute, and knows no new node until then.
        return not context.is_older(context.cluster.nodes[node].metadata.creation_timestamp, 2 * _LINE_HOLDS)
    if said.kind in _SIMULATED:
        return found.cause is Cause.UTILIZATION_HIGH and context.autoscaler.flags.known
    loop = context.autoscaler.latest(Kind.LOOP)
    return bool(loop and loop.at and said.at and said.at < loop.at)
