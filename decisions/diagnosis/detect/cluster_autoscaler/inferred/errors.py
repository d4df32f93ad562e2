"""Errors in a paste that no cause accounts for. They are quoted, so that none is lost."""

from collections.abc import Iterable

from decisions.cluster_autoscaler.messages.types import Kind, Message
from decisions.cluster_autoscaler.observed import DECISIONS, ObservedAutoscaler
from decisions.diagnosis.causes.unknown import UnreadError
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import evidence_of

_ERRORS = (Kind.ERROR, Kind.FORBIDDEN, Kind.CLOUD_FAILED, Kind.LOOP_FAILED, Kind.FATAL)


def unread_error(autoscaler: ObservedAutoscaler) -> Detection | None:
    """For text that supports no verdict, and shows no loop that got past the error."""
    last = autoscaler.latest(Kind.ERROR)
    if last is None or autoscaler.latest(*DECISIONS):
        return None
    return UnreadError(error=last.text, evidence=evidence_of(*autoscaler.of_kind(Kind.ERROR)[-3:]))


def unquoted_errors(autoscaler: ObservedAutoscaler, quoted: Iterable[Evidence]) -> list[Message]:
    shown = {item.text for item in quoted}
    errors = {evidence_of(message)[0].text: message for message in autoscaler.of_kind(*_ERRORS)}
    return [message for text, message in errors.items() if text not in shown]
