"""Time to schedule against its target, in the words that the overview and the period report share."""

from collections.abc import Iterator

from decisions.diagnosis.words import counted
from decisions.queries.scheduling import TimeToSchedule
from decisions.reports.words import duration, some


def share_in_time(result: TimeToSchedule) -> str:
    """Rounded down, with at least the target's decimals, so that a miss never reads as the target."""
    decimals = max(2, len(f"{result.target_percent or 0:.4f}".rstrip("0").partition(".")[2]))
    scale = 10**decimals
    return f"{100 * scale * result.on_time // result.pods / scale:.7g}%"


def target_text(result: TimeToSchedule) -> str:
    return f"{result.target_percent:.7g}% within {duration(result.within_seconds)}"


def target_line(result: TimeToSchedule, observed: str = "") -> str:
    """For a result that has a target. `observed` says how much of the time was seen, if not all of it."""
    target = f"The time-to-schedule target of {target_text(result)}"
    if not result.pods:
        return " ".join([f"{target} cannot be judged: no pod was counted.", *details(result)])
    verdict = f"{target} was {'met' if result.met else 'missed'}{f' in {observed}' if observed else ''}"
    share = f"{share_in_time(result)} of {counted(result.pods, 'pod')} got a node in time."
    return " ".join([f"{verdict}: {share}", *details(result)])


def details(result: TimeToSchedule) -> Iterator[str]:
    misses = {
        "got a node late": result.late,
        "left without being seen on a node": result.left,
        f"{'was' if result.overdue == 1 else 'were'} still pending past that time": result.overdue,
    }
    if named := [f"{counted(pods, 'pod')} {what}" for what, pods in misses.items() if pods]:
        yield f"{some(named)}."
    if result.undecided:
        yield f"Not counted yet: {counted(result.undecided, 'pod')} still pending, for less than that time."
    if result.excluded:
        yield f"The target excludes {counted(result.excluded, 'other pod')}."
    if result.lacks_unseen_pods:
        yield "For part of this time only pods that were seen pending are counted, so the true share may be higher."
