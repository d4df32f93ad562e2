"""The cloud refused a resize, or could not start the instances."""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from decisions.cluster.times import BEGINNING, is_before, newest
from decisions.cluster_autoscaler.messages.types import Kind, Skip
from decisions.diagnosis.causes.autoscaler_error import TemplateFails
from decisions.diagnosis.causes.cloud_access_denied import CloudAccessDenied
from decisions.diagnosis.causes.cloud_capacity import CloudCapacity
from decisions.diagnosis.causes.cloud_error import CloudError, LaunchesSuspended
from decisions.diagnosis.causes.cloud_quota import CloudQuota
from decisions.diagnosis.causes.shared.group_fault import CloudFailure
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.cluster_autoscaler.group_faults.backoff import current_skip
from decisions.diagnosis.detect.cluster_autoscaler.group_faults.evidence import NodeGroupEvidence
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import evidence_of, shortened
from decisions.providers import classify_error
from decisions.providers.base import ErrorClass

_MOST_EVIDENCE = 4
_HOMES: dict[ErrorClass, type[CloudFailure]] = {
    ErrorClass.FORBIDDEN: CloudAccessDenied,
    ErrorClass.CREDENTIALS: CloudAccessDenied,
    ErrorClass.ADDRESSES: CloudQuota,
    ErrorClass.QUOTA: CloudQuota,
    ErrorClass.CAPACITY: CloudCapacity,
}


def failure_type(error_class: ErrorClass) -> type[CloudFailure]:
    return _HOMES.get(error_class, CloudError)


class _Failure(Struct, frozen=True):
    error_class: ErrorClass
    error: str
    evidence: Evidence

    @property
    def at(self) -> datetime | None:
        return self.evidence.at

    @property
    def cause(self) -> Cause:
        return failure_type(self.error_class).cause


def suspended_launch(group: NodeGroupEvidence) -> Detection | None:
    if group.cloud is None or not group.cloud.launches_suspended:
        return None
    evidence = (LaunchesSuspended(group.name, source="cloud"),)
    return group.fault(CloudError(certainty=Certainty.CONFIRMED, launches_suspended=True, evidence=evidence))


def template_failure(group: NodeGroupEvidence) -> Detection | None:
    messages = group.messages(Kind.TEMPLATE_FAILED, Kind.REFUSED, Kind.WASTE, Kind.SETTING_SIZE)
    if not messages or messages[-1].kind is not Kind.TEMPLATE_FAILED:
        return None
    failure, skip = messages[-1], current_skip(group.name, (Skip.NO_TEMPLATE,), group.autoscaler)
    # The autoscaler logs the error in every loop for as long as it lasts.
    if failure.at and is_before(
        failure.at + 3 * group.autoscaler.flags.duration("scan-interval"), group.autoscaler.last_loop
    ):
        return None
    error, evidence = failure.detail or failure.text, evidence_of(failure, skip)
    if classify_error(error).is_denied:
        return CloudAccessDenied(
            certainty=Certainty.CONFIRMED, subject=group.subject, evidence=evidence, error=error, for_template=True
        )
    return TemplateFails(certainty=Certainty.CONFIRMED, subject=group.subject, evidence=evidence, error=error)


def cloud_failure(group: NodeGroupEvidence) -> Detection | None:
    failures = [failure for failure in _failures(group) if group.holds(failure.at, _last_success(group, failure))]
    if not failures:
        return None
    failures.sort(key=lambda failure: failure.at or BEGINNING, reverse=True)
    # One failure is reported in several places, and some of them lose its reason.
    last = failures[0].at
    recent = [item for item in failures if not (item.at and is_before(item.at + group.provision_time, last))]
    cause = next((item.cause for item in recent if item.cause is not Cause.CLOUD_ERROR), Cause.CLOUD_ERROR)
    alike = [failure for failure in failures if failure.cause is cause][:_MOST_EVIDENCE]
    clearest = max(alike, key=lambda item: (item.evidence.source == "cloud", " " in item.error))
    evidence = {failure.evidence.text: failure.evidence for failure in reversed(alike)}
    is_past = is_retried = False
    if group.backoff:
        evidence |= {item.text: item for item in group.backoff.evidence}
    elif last:
        is_past = is_before(last + group.provision_time, group.autoscaler.now)
        is_retried = is_before(last, group.last_request)
    found = failure_type(clearest.error_class)(
        certainty=Certainty.LIKELY if is_past or is_retried else Certainty.CONFIRMED,
        error=clearest.error,
        error_class=clearest.error_class,
        is_retried=is_retried,
        evidence=tuple(evidence.values()),
    )
    return group.fault(found)


def _last_success(group: NodeGroupEvidence, failure: _Failure) -> datetime | None:
    if failure.evidence.source == "cloud" or failure.cause is not Cause.CLOUD_ACCESS_DENIED:
        return group.last_launched
    # A resize that the cloud accepted shows that access is back.
    return newest(group.last_launched, *(message.at for message in group.messages(Kind.SIZE_SET)))


def _failures(group: NodeGroupEvidence) -> Iterator[_Failure]:
    for message in group.failures:
        error = message.detail or message.text
        if (error_class := group.error_class(error, message.code)) is not ErrorClass.NO_REASON:
            yield _Failure(error_class, error, *evidence_of(message))
    for launch in group.launches:
        if launch.outcome == "failed":
            evidence = Evidence(source="cloud", text=shortened(f"Failed: {launch.error}"), at=launch.at)
            yield _Failure(group.error_class(launch.error), launch.error, evidence)
    if (backoff := group.backoff) and (error_class := group.error_class(backoff.error)) is not ErrorClass.NO_REASON:
        error = backoff.error.removeprefix("cloudProviderError ").removeprefix("{true {").removesuffix("}}")
        yield _Failure(error_class, error, backoff.evidence[0])
