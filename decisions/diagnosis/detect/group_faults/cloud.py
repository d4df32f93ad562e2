"""The cloud refused a resize, or could not start the instances."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from decisions.cluster_autoscaler.messages.types import Kind, Skip
from decisions.cluster_autoscaler.times import BEGINNING, newest
from decisions.diagnosis.causes.autoscaler_error import TemplateFails
from decisions.diagnosis.causes.cloud_access_denied import CloudAccessDenied
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.group_faults.access import access_fixes
from decisions.diagnosis.detect.group_faults.backoff import current_skip, is_before
from decisions.diagnosis.detect.group_faults.errors import is_about_addresses, is_throttling
from decisions.diagnosis.detect.group_faults.evidence import NodeGroupEvidence
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Evidence, Fix, Waiting
from decisions.diagnosis.words import evidence_of, gist, shortened
from decisions.providers import classify_error
from decisions.providers.base import ErrorClass

_MOST_EVIDENCE = 4
_QUOTAS = {
    "gce": "gcloud compute regions describe REGION --format='yaml(quotas)'",
    "azure": "az vm list-usage --location LOCATION --output table",
}


@dataclass(frozen=True, slots=True)
class _Failure:
    cause: Cause
    error: str
    evidence: Evidence

    @property
    def at(self) -> datetime | None:
        return self.evidence.at


def suspended_launch(group: NodeGroupEvidence) -> Detection | None:
    if group.cloud is None or not group.cloud.launches_suspended:
        return None
    command = group.commands.on_asg("resume-processes", group.name, "--scaling-processes", "Launch")
    return Unconverted(
        cause=Cause.CLOUD_ERROR,
        certainty=Certainty.CONFIRMED,
        subject=group.subject,
        summary=f"The Launch process of {group.label} is suspended, so raising its target starts no instance.",
        evidence=(Evidence(source="cloud", text=f"{group.name}: SuspendedProcesses holds Launch"),),
        fixes=(
            Fix(summary="Resume launches.", when="now", command=command),
            *group.end_backoff(),
            Fix(summary="Find what suspended it: a deployment tool, a person, or AWS after a day of failed launches."),
        ),
        waiting=Waiting(helps=False, summary="Nothing starts until the process is resumed."),
    )


def template_failure(group: NodeGroupEvidence) -> Detection | None:
    said = group.said(Kind.TEMPLATE_FAILED, Kind.REFUSED, Kind.WASTE, Kind.SETTING_SIZE)
    if not said or said[-1].kind is not Kind.TEMPLATE_FAILED:
        return None
    failure, skip = said[-1], current_skip(group.name, (Skip.NO_TEMPLATE,), group.autoscaler)
    # It is said in every loop for as long as it is so.
    if failure.at and is_before(
        failure.at + 3 * group.autoscaler.flags.duration("scan-interval"), group.autoscaler.last_loop
    ):
        return None
    error, evidence = failure.detail or failure.text, evidence_of(failure, skip)
    if classify_error(error) in (ErrorClass.FORBIDDEN, ErrorClass.CREDENTIALS):
        return CloudAccessDenied(
            certainty=Certainty.CONFIRMED, subject=group.subject, evidence=evidence, error=error, for_template=True
        )
    return TemplateFails(certainty=Certainty.CONFIRMED, subject=group.subject, evidence=evidence, error=error)


def cloud_failure(group: NodeGroupEvidence) -> Detection | None:
    succeeded = group.last_launched
    # A resize that the cloud accepted shows that access is back.
    accepted = newest(succeeded, *(said.at for said in group.said(Kind.SIZE_SET)))
    standing = [
        failure
        for failure in _failures(group)
        if group.holds(
            failure.at, accepted if failure.evidence.source != "cloud" and _is_access(failure) else succeeded
        )
    ]
    if not standing:
        return None
    standing.sort(key=lambda failure: failure.at or BEGINNING, reverse=True)
    # One failure is reported in several places, and some of them lose its reason.
    last = standing[0].at
    recent = [item for item in standing if not (item.at and is_before(item.at + group.provision_time, last))]
    cause = next((item.cause for item in recent if item.cause is not Cause.CLOUD_ERROR), Cause.CLOUD_ERROR)
    alike = [failure for failure in standing if failure.cause is cause]
    error = max(alike[:_MOST_EVIDENCE], key=lambda item: (item.evidence.source == "cloud", " " in item.error)).error
    summary, fixes, waiting = _ADVICE[cause](group, error)
    evidence = {failure.evidence.text: failure.evidence for failure in reversed(alike[:_MOST_EVIDENCE])}
    evidence |= {item.text: item for item in (group.backoff.evidence if group.backoff else ())}
    is_past = (
        group.backoff is None and last is not None and is_before(last + group.provision_time, group.autoscaler.now)
    )
    is_retried = group.backoff is None and is_before(last, group.last_request)
    return Unconverted(
        cause=cause,
        certainty=Certainty.LIKELY if is_past or is_retried else Certainty.CONFIRMED,
        subject=group.subject,
        summary=f"{summary}: {gist(error)}" + (" The autoscaler is trying again." if is_retried else ""),
        evidence=tuple(evidence.values()),
        fixes=fixes,
        waiting=waiting,
    )


def _is_access(failure: _Failure) -> bool:
    return failure.cause is Cause.CLOUD_ACCESS_DENIED


def _failures(group: NodeGroupEvidence) -> Iterator[_Failure]:
    for said in group.failures:
        error = said.detail or said.text
        if cause := group.cause_of(error, said.code):
            yield _Failure(cause, error, *evidence_of(said))
    for launch in group.launches:
        if launch.outcome == "failed":
            error = launch.error
            shown = Evidence(source="cloud", text=shortened(f"Failed: {error}"), at=launch.at)
            yield _Failure(group.cause_of(error) or Cause.CLOUD_ERROR, error, shown)
    if (backoff := group.backoff) and (cause := group.cause_of(backoff.error)):
        error = backoff.error.removeprefix("cloudProviderError ").removeprefix("{true {").removesuffix("}}")
        yield _Failure(cause, error, backoff.evidence[0])


_Advice = tuple[str, tuple[Fix, ...], Waiting]


def _capacity(group: NodeGroupEvidence, error: str) -> _Advice:
    is_spot = "spot" in error.lower()
    other = "On-Demand instances" if is_spot else "another instance type or zone"
    fixes = (
        Fix(
            summary=f"Give the pods another group to go to, with {other}; the autoscaler falls back to it.", when="now"
        ),
        Fix(
            summary="List several instance types of the same CPU and memory in the group's mixed instances policy, or "
            "reserve capacity for it."
            if group.commands.cloud == "aws"
            else "Keep a second group with another machine type or zone for these pods, or reserve capacity."
        ),
        group.commands.failures(group.name),
    )
    outlook = "Capacity often returns within minutes or hours, but nobody can say when."
    return f"The cloud has no instances to give {group.label}", fixes, group.waiting(None, outlook)


def _quota(group: NodeGroupEvidence, error: str) -> _Advice:
    commands = group.commands
    if is_about_addresses(error):
        summary = f"The subnet of {group.label} has run out of addresses"
        now = "Free addresses in the subnet, or give the group another subnet in the same zone."
        query = "Subnets[].[SubnetId,AvailabilityZone,AvailableIpAddressCount]"
        check = commands.aws("ec2", "describe-subnets", "--query", query) if commands.cloud == "aws" else None
    else:
        summary = f"A quota of the cloud account stops {group.label} from growing"
        now = "Ask for a higher quota. Until it is granted, free some of it or use a group of another instance family."
        aws = commands.aws("service-quotas", "list-service-quotas", "--service-code", "ec2")
        check = {**_QUOTAS, "aws": aws}.get(commands.cloud or "")
        if check and (location := error.partition("Location: ")[2].partition(",")[0]):
            check = check.replace("LOCATION", shlex.quote(location))
    fixes = (
        Fix(summary=now, when="now"),
        *group.end_backoff(),
        Fix(summary="Keep enough in hand for every group at its maximum."),
        Fix(summary="See the limits.", when="check", command=check) if check else commands.failures(group.name),
    )
    return summary, fixes, group.waiting(False, "Each try fails until there is room.")


def _access(group: NodeGroupEvidence, error: str) -> _Advice:
    if "Launching EC2 instance failed" in error:
        # The group itself was refused, so the autoscaler's role is not at fault.
        summary = "Let the Auto Scaling service-linked role use the launch template's image, key and instance profile."
        fixes: tuple[Fix, ...] = (Fix(summary=summary, when="now"),)
    else:
        fixes = access_fixes(error, group.commands)
    waiting = group.waiting(False, "Each try is refused until the permission is there.")
    return f"The cloud refuses permission to grow {group.label}", (*fixes, *group.end_backoff()), waiting


def _error(group: NodeGroupEvidence, error: str) -> _Advice:
    if is_throttling(error):
        summary = "Find what else calls the cloud's API in this account, and raise the autoscaler's --scan-interval."
        waiting = group.waiting(True, "Throttling usually passes.")
        return f"The cloud throttles the calls that grow {group.label}", (Fix(summary=summary),), waiting
    fixes = (
        Fix(summary="Correct what the error names, most often in the group's launch template.", when="now"),
        *group.end_backoff(),
        group.commands.failures(group.name),
    )
    waiting = group.waiting(None, "That helps only if the error was a passing one.")
    return f"The cloud failed to grow {group.label}", fixes, waiting


_ADVICE = {
    Cause.CLOUD_CAPACITY: _capacity,
    Cause.CLOUD_QUOTA: _quota,
    Cause.CLOUD_ACCESS_DENIED: _access,
    Cause.CLOUD_ERROR: _error,
}
