"""The autoscaler runs, but its loops get nowhere."""

import shlex
from datetime import timedelta

from decisions.cluster_autoscaler.messages.types import Kind, Message
from decisions.cluster_autoscaler.observed import DECISIONS, ObservedAutoscaler
from decisions.cluster_autoscaler.times import newest
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.group_faults.access import access_fixes
from decisions.diagnosis.detect.group_faults.backoff import is_before
from decisions.diagnosis.detect.group_faults.cloud import template_fixes
from decisions.diagnosis.detect.group_faults.commands import Commands
from decisions.diagnosis.detect.group_faults.errors import cause_of_error, is_throttling
from decisions.diagnosis.detect.health.down import LONGEST_LOOP
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.frame import Frame
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Evidence, Fix, Waiting
from decisions.diagnosis.words import evidence_of, gist, listed, span

_ERRORS = (Kind.CLOUD_FAILED, Kind.LOOP_FAILED, Kind.TEMPLATE_FAILED)
_STUCK = Waiting(helps=False, summary="No node is added or removed until this is put right.")


def _standing(autoscaler: ObservedAutoscaler, *kinds: Kind) -> list[Message]:
    """Errors that no loop has got past since, leaving out a single one that follows good loops."""
    errors = autoscaler.of_kind(*kinds)
    if not errors:
        return []
    status = autoscaler.status
    decided = autoscaler.latest(*DECISIONS, Kind.CLUSTER_UNHEALTHY)
    passed = newest(decided.at if decided else None, status.at if status and not status.initializing else None)
    grace = max(3 * autoscaler.flags.duration("scan-interval"), timedelta(seconds=30))
    logged = [said for said in autoscaler.of_kind(*kinds, *DECISIONS) if said.source == "log"]
    last_decision = max((place for place, said in enumerate(logged) if said.kind not in kinds), default=-1)

    undecided = set(logged[last_decision + 1 :])

    def stands(error: Message) -> bool:
        # Watches fail in the background, whether or not loops are running.
        in_background = error.kind is Kind.FORBIDDEN
        if error.at is None:
            return last_decision < 0 if in_background else error in undecided
        if passed is None:
            return True
        return passed + grace < error.at or (not in_background and is_before(passed, error.first_at))

    return list(filter(stands, errors))


def access_denied(frame: Frame, autoscaler: ObservedAutoscaler) -> Detection | None:
    errors = _standing(autoscaler, *_ERRORS)
    denials = [said for said in errors if cause_of_error(said.detail or "") is Cause.CLOUD_ACCESS_DENIED]
    # Kubernetes' own 401 is worded "Unauthorized" too.
    denials = [said for said in denials if said.kind is Kind.CLOUD_FAILED or said.detail != "Unauthorized"]
    if not denials:
        return None
    error = denials[-1].detail or ""
    return Unconverted(
        cause=Cause.CLOUD_ACCESS_DENIED,
        certainty=Certainty.CONFIRMED,
        subject="autoscaler",
        summary=f"The cloud refuses the autoscaler, so it cannot even read its groups: {gist(error)}",
        evidence=evidence_of(*denials[-2:]),
        fixes=access_fixes(error, Commands(frame, autoscaler, (denials[-1].text,))),
        waiting=_STUCK,
    )


def bad_flag(frame: Frame, autoscaler: ObservedAutoscaler) -> Detection | None:
    said = autoscaler.latest(Kind.BAD_FLAG, Kind.VERSION, Kind.STANDBY, Kind.LEADING)
    if said is None or said.kind is not Kind.BAD_FLAG or said not in _standing(autoscaler, Kind.BAD_FLAG):
        return None
    commands = Commands(frame, autoscaler)
    return Unconverted(
        cause=Cause.AUTOSCALER_ERROR,
        certainty=Certainty.CONFIRMED,
        subject="autoscaler",
        summary=f"The autoscaler does not start, because of a flag: {gist(said.text.splitlines()[0])}",
        evidence=evidence_of(said),
        fixes=(
            Fix(summary="Remove or correct that flag.", when="now", command=commands.kubectl("edit", commands.target)),
            Fix(summary="Take its flags from the chart or manifest of the version that it runs."),
        ),
        waiting=_STUCK,
    )


def loops_fail(frame: Frame, autoscaler: ObservedAutoscaler) -> Detection | None:
    commands = Commands(frame, autoscaler)
    forbidden = [
        said
        for said in _standing(autoscaler, Kind.FORBIDDEN)
        if said.code in ("list", "watch") or (said.resource or "").startswith("leases")
    ]
    if forbidden:
        return _forbidden(forbidden, autoscaler)
    errors = _standing(autoscaler, *_ERRORS)
    if not errors:
        return None
    last = errors[-1]
    waiting = _STUCK
    if "instance type" in last.text or last.kind is Kind.TEMPLATE_FAILED:
        fixes = template_fixes(last.text)
    elif is_throttling(last.text):
        fixes = (Fix(summary="Find what else calls the cloud's API in this account, and raise --scan-interval."),)
        waiting = Waiting(helps=True, summary="Throttling usually passes, and every loop tries again.")
    else:
        fixes = (Fix(summary="Correct what the error names, or undo the autoscaler's last change.", when="now"),)
        waiting = Waiting(summary="Every loop tries again, which helps only if the error is a passing one.")
    return Unconverted(
        cause=Cause.AUTOSCALER_ERROR,
        certainty=Certainty.CONFIRMED if last.repeats > 1 else Certainty.LIKELY,
        subject="autoscaler",
        summary=f"The autoscaler's loops end before they look at any pod: {gist(last.text)}",
        evidence=evidence_of(*errors[-3:]),
        fixes=(*fixes, Fix(summary="Read the whole error.", when="check", command=commands.log("--tail=100"))),
        waiting=waiting,
    )


def _forbidden(refusals: list[Message], autoscaler: ObservedAutoscaler) -> Detection:
    resources = sorted({said.resource or "" for said in refusals})
    user = refusals[-1].detail or ""
    role = "cluster-autoscaler-missing"
    verbs = "get,create,update" if all(name.startswith("leases") for name in resources) else "get,list,watch"
    create = ("kubectl", "create", "clusterrole", role, f"--verb={verbs}", f"--resource={','.join(resources)}")
    bind = ("kubectl", "create", "clusterrolebinding", role, f"--clusterrole={role}", f"--user={user}")
    return Unconverted(
        cause=Cause.AUTOSCALER_ERROR,
        certainty=Certainty.CONFIRMED if autoscaler.status and autoscaler.status.initializing else Certainty.LIKELY,
        subject="autoscaler",
        summary=f"Kubernetes does not let the autoscaler use {listed(resources)}, and no loop of it is seen to finish.",
        evidence=evidence_of(*refusals[-3:]),
        fixes=(
            Fix(summary=f"Grant that to {user}.", when="now", command=f"{shlex.join(create)} && {shlex.join(bind)}"),
            Fix(summary="Update its ClusterRole from the chart or manifest of the version that it runs."),
        ),
        waiting=_STUCK,
    )


def loops_stall(frame: Frame, autoscaler: ObservedAutoscaler) -> Detection | None:
    """It holds its lease but has stopped writing its status, and no error says why."""
    status, lease = autoscaler.status, autoscaler.installation.lease
    if not (status and status.at and lease and lease.spec.renew_time) or autoscaler.installation.hidden:
        return None
    decided = autoscaler.latest(*DECISIONS)
    measured = autoscaler.metrics.last_activity("autoscaling") if autoscaler.metrics else None
    # Both times are by the autoscaler's own clock.
    last = newest(status.at, decided.at if decided else None, measured, lease.spec.acquire_time) or status.at
    stalled = lease.spec.renew_time - last
    if stalled <= 2 * LONGEST_LOOP + autoscaler.flags.duration("scan-interval"):
        return None
    if not frame.timed or not autoscaler.flags.enabled("write-status-configmap"):
        return None
    would_show = autoscaler.saw_log and bool(autoscaler.verbosity)
    commands = Commands(frame, autoscaler)
    state = "still says Initializing" if status.initializing else "was last written"
    return Unconverted(
        cause=Cause.AUTOSCALER_ERROR,
        certainty=Certainty.LIKELY if would_show or status.initializing else Certainty.POSSIBLE,
        subject="autoscaler",
        summary=f"The autoscaler holds its lease, but has finished no loop for {span(stalled)}."
        + ("" if would_show or status.initializing else " This assumes that it is able to write its status."),
        suspects=(Cause.CLOUD_ACCESS_DENIED,),
        evidence=(
            Evidence(source="status", text=f"The status {state}", at=status.at),
            Evidence(source="cluster", text=f"Lease {lease.name} was last renewed", at=lease.spec.renew_time),
        ),
        fixes=(
            Fix(summary="See where its loops stop.", when="check", command=commands.log("--tail=100")),
            Fix(summary="If the log shows no error, it hangs: restart it.", when="now", command=commands.restart()),
        ),
        waiting=_STUCK,
    )
