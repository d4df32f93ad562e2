"""Wording that verdicts, pages, alerts and reports share."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from decisions.cluster.quantity import describe_amount, format_amount
from decisions.cluster_autoscaler.messages.types import Message
from decisions.diagnosis.verdict import Evidence
from decisions.scheduler.filters.failure import Constraint, Failure

WHOLE_CLUSTER = "kubectl get nodes,pods,daemonsets,pvc,pv,events -A -o json"
WITH_KARPENTER = WHOLE_CLUSTER.replace("events", "events,nodepools,nodeclaims")
_LONGEST_EVIDENCE = 700
_LONGEST_QUOTE = 260
_WRAPPING = re.compile(r"failed to increase node group size: |errorMessages=\[\]string\{\"|source errors: ")
_INNER_MESSAGE = re.compile(r'(?:StatusMessage: |Message=)"([^"]+)')


def evidence_of(*said: Message | None) -> tuple[Evidence, ...]:
    return tuple(
        Evidence(source="event" if item.source == "event" else "log", text=shortened(item.text), at=item.at)
        for item in said
        if item
    )


def shortened(text: str, most: int = _LONGEST_EVIDENCE) -> str:
    return text if len(text) <= most else text[:most].rsplit(" ", 1)[0] + " …"


def gist(error: str) -> str:
    """The cloud's own words out of an error, on one line and as a sentence."""
    inner = _INNER_MESSAGE.search(error)
    text = " ".join((inner[1] if inner else _WRAPPING.sub("", error)).split()).partition(" status code:")[0]
    text = shortened(text.removesuffix('"}').removesuffix('",'), _LONGEST_QUOTE)
    return text if text.endswith((".", "…", "!")) else text + "."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def hourly_price(price: float | None, currency: str | None) -> str:
    return "unknown" if price is None else f"{price:.4g} {currency or ''}".strip()


def span(duration: timedelta) -> str:
    seconds = round(duration.total_seconds())
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return counted(seconds // size, unit)
    return counted(seconds, "second")


def clock_time(time: datetime) -> str:
    return f"{time.astimezone(UTC):%H:%M:%S} UTC"


def listed(names: list[str], most: int = 4) -> str:
    shown = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def named(noun: str, names: Sequence[str]) -> str:
    """As in `the taint a`, or `the taints a and b`."""
    return f"the {noun}{'s' if len(names) > 1 else ''} {listed(list(names), 9)}"


def first_few(names: Sequence[str], most: int = 4, total: int | None = None) -> str:
    """As in `a, b and 3 more`. `total` is for names that were already cut short."""
    more = (len(names) if total is None else total) - len(names[:most])
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def describe_failure(failure: Failure) -> str:
    """Why a node refuses a pod, as a clause."""
    if failure.rule is Constraint.TAINT:
        return f"the pod does not tolerate the taint {failure.subject}"
    if failure.rule is Constraint.SELECTOR:
        return f"the node does not match the pod's selector, {failure.subject}"
    if failure.requested is None:
        return failure.detail
    if failure.key == "pods":
        return "no pod slot is left"
    free = format_amount(failure.key, max(failure.available or 0, 0))
    return f"the pod requests {describe_amount(failure.key, failure.requested)}, and {free} is free"


def money(value: float, currency: str | None) -> str:
    return f"under 0.01 {currency}" if 0 < value < 0.005 else f"{value:,.2f} {currency}"
