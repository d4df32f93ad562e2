"""What is missing from the autoscaler's side of the story, and how to get it."""

from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.diagnosis.detect.group_faults.backoff import current_status
from decisions.diagnosis.detect.group_faults.commands import Commands
from decisions.diagnosis.frame import Frame, Source

_FULL_VERBOSITY = 4


def autoscaler_gaps(frame: Frame, autoscaler: ObservedAutoscaler) -> list[str]:
    """Leaves out each source for which the frame has a gap of its own."""
    commands = Commands(frame, autoscaler)
    reported = {gap.source for gap in frame.gaps}
    gaps = [
        None if Source.LOG in reported else _log_gap(autoscaler, commands),
        None if Source.STATUS in reported else _status_gap(autoscaler, commands),
        _flags_gap(autoscaler, commands),
        _version_gap(autoscaler),
    ]
    if incomplete := autoscaler.latest(Kind.TEMPLATE_INCOMPLETE):
        gaps.append(
            f"The autoscaler's own templates may be incomplete. It says: {incomplete.text.splitlines()[0][:200]}"
        )
    return list(filter(None, gaps))


def _log_gap(autoscaler: ObservedAutoscaler, commands: Commands) -> str | None:
    installation, verbosity = autoscaler.installation, autoscaler.verbosity
    if not autoscaler.saw_log:
        if installation.hidden and installation.platform == "aks":
            return "No log: AKS hides it. Export the cluster-autoscaler category with a diagnostic setting."
        if installation.hidden:
            return f"No log: GKE hides it. Its visibility events say much the same: run `{commands.log()}`."
        return f"No log: run `{commands.log()}`."
    # A few pasted lines do not show the level.
    if (
        verbosity is None
        or verbosity >= _FULL_VERBOSITY
        or (commands.frame.is_partial and not autoscaler.flags.values("v"))
    ):
        return None
    missing = "why it skips a group or keeps a node" if verbosity >= 2 else "why it refuses each pod on each group"
    level = f"is at --v={verbosity}" if autoscaler.flags.known else f"looks to be at --v={verbosity}"
    return f"The log {level}, so it leaves out {missing}. Start the autoscaler with --v={_FULL_VERBOSITY}."


def _status_gap(autoscaler: ObservedAutoscaler, commands: Commands) -> str | None:
    if autoscaler.status and autoscaler.status.at and not current_status(commands.frame, autoscaler):
        written = f"{autoscaler.status.at:%Y-%m-%d %H:%M} UTC"
        return f"The status ConfigMap is out of date, from {written}: check that an autoscaler runs and may write it."
    if autoscaler.status:
        return None
    unknown = "No status ConfigMap, so the groups' targets, limits and backoff may be unknown"
    if not autoscaler.flags.enabled("write-status-configmap"):
        return f"{unknown}: start the autoscaler without --write-status-configmap=false."
    return f"{unknown}: run `{commands.status()}`."


def _flags_gap(autoscaler: ObservedAutoscaler, commands: Commands) -> str | None:
    if autoscaler.flags.known:
        return None
    assumed = "The autoscaler's flags are unknown, so its defaults are assumed"
    if autoscaler.installation.hidden:
        return f"{assumed}; the cluster's autoscaler profile may differ from them."
    return f"{assumed}: run `{commands.kubectl('get', commands.target, '-o', 'yaml')}`."


def _version_gap(autoscaler: ObservedAutoscaler) -> str | None:
    if autoscaler.version_note and autoscaler.version is None:
        return f"{autoscaler.version_note} Give it with --autoscaler-version."
    return autoscaler.version_note
