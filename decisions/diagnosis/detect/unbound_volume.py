"""Detects a volume claim that no new node would bind, from the reasons in a message."""

import re
from collections.abc import Iterable

from decisions.cluster_autoscaler.messages.types import Kind
from decisions.diagnosis.causes.volume_unbound import VolumeUnbound
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import evidence_of

_UNBOUND = re.compile(r"unbound|not found|being deleted|non-existent|to bind|waiting for ephemeral|enough free storage")


def unbound_volume(reasons: Iterable[str], evidence: tuple[Evidence, ...]) -> Detection | None:
    reason = next(filter(_UNBOUND.search, reasons), None)
    return VolumeUnbound(evidence=evidence, reasons=(reason,)) if reason else None


def unbound_for_scheduler(pod_group: PodGroup) -> Detection | None:
    reasons = (reason.text for reason in pod_group.scheduler_reasons if "to bind" not in reason.text)
    return unbound_volume(reasons, evidence_of(pod_group.latest(Kind.FAILED_SCHEDULING)))
