"""What is known of one group, from every source."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cached_property
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.cloud import CloudActivity, CloudGroup
from decisions.cluster.nodes import Node
from decisions.cluster.times import BEGINNING, is_before, newest
from decisions.cluster_autoscaler.messages.types import Kind, Message, short_name
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.cluster_autoscaler.status import GroupStatus
from decisions.diagnosis.causes.shared.group_fault import UNNAMED, GroupFault, StatusOfGroup
from decisions.diagnosis.detect.cluster_autoscaler.group_faults.backoff import Backoff, current_status, find_backoff
from decisions.diagnosis.frame import Frame
from decisions.providers import classify_error
from decisions.providers.base import ErrorClass
from decisions.providers.names import display_name

Fault = TypeVar("Fault", bound=GroupFault)

_ATTEMPT = (Kind.SETTING_SIZE, Kind.SCALE_UP_FINISHED, Kind.BACKOFF, Kind.SCALE_UP_FAILED, Kind.TIMED_OUT)
_SAME_LOOP = timedelta(seconds=30)


class NodeGroupEvidence(Struct, frozen=True, dict=True):
    name: str
    nodes: Sequence[Node] | None
    frame: Frame
    autoscaler: ObservedAutoscaler

    @property
    def subject(self) -> str:
        return self.name or UNNAMED

    @cached_property
    def cloud(self) -> CloudGroup | None:
        return self.frame.cloud.groups.get(self.name)

    @property
    def status(self) -> GroupStatus | None:
        return self.autoscaler.group_status(self.name) if current_status(self.frame, self.autoscaler) else None

    @cached_property
    def backoff(self) -> Backoff | None:
        return find_backoff(self.name, self.status, self.autoscaler)

    @property
    def provision_time(self) -> timedelta:
        return self.autoscaler.flags.duration("max-node-provision-time")

    @cached_property
    def launches(self) -> list[CloudActivity]:
        """Oldest first."""
        own = (activity for activity in self.frame.cloud.activities if activity.group == self.name)
        launches = (activity for activity in own if activity.kind == "launch")
        return sorted(launches, key=lambda activity: activity.at or BEGINNING)

    def messages(self, *kinds: Kind) -> list[Message]:
        if self.name:
            return self.autoscaler.about_group(self.name, *kinds)
        return [message for message in self.autoscaler.of_kind(*kinds) if message.group is None]

    @cached_property
    def last_request(self) -> datetime | None:
        return newest(*(message.at for message in self.messages(Kind.SETTING_SIZE, Kind.PLAN, Kind.TRIGGERED)))

    @cached_property
    def failures(self) -> list[Message]:
        """The group's failed scale-ups, including those whose text names no group."""
        unnamed = [
            message for message in self.autoscaler.of_kind(Kind.SCALE_UP_FAILED) if self.name and message.group is None
        ]
        # Azure's provider reports a failed resize in an error of its own.
        errors = [
            message for message in self.autoscaler.of_kind(Kind.ERROR) if f'scale set "{self.name}"' in message.text
        ]
        found = [*self.messages(Kind.SCALE_UP_FAILED), *filter(self._is_own, unnamed), *errors]
        return sorted(found, key=lambda message: message.at or BEGINNING)

    def _is_own(self, failure: Message) -> bool:
        if failure.pod:
            asked = self.autoscaler.about_pod(failure.namespace, failure.pod, Kind.TRIGGERED)
            asked = [message for message in asked if not is_before(failure.at, message.at)]
            return bool(asked) and [short_name(step.group) for step in asked[-1].plan] == [short_name(self.name)]
        if failure.at is None:
            return self.autoscaler.named_groups == {self.name}
        # The group that refused is the last to be put in backoff, or else the last to be asked.
        for kind in (Kind.BACKOFF, Kind.SETTING_SIZE):
            logged = (message for message in self.autoscaler.of_kind(kind) if message.source == "log")
            near = [
                message for message in logged if message.at and timedelta() <= failure.at - message.at <= _SAME_LOOP
            ]
            if near:
                return near[-1].group == self.name
        return False

    @cached_property
    def last_joined(self) -> datetime | None:
        """When the newest node or request that turned out well was created or made."""
        created = (node.metadata.creation_timestamp for node in self.nodes or () if node.is_ready)
        finished = asked = None
        for message in self.messages(*_ATTEMPT):
            if message.kind is Kind.SCALE_UP_FINISHED:
                finished = asked or finished
            else:
                # A request that failed and was rolled back also "finishes successfully".
                asked = message.at if message.kind is Kind.SETTING_SIZE else None
        return newest(finished, *created)

    @cached_property
    def last_launched(self) -> datetime | None:
        launched = (launch.at for launch in self.launches if launch.outcome == "succeeded")
        return newest(self.last_joined, *launched)

    def error_class(self, error: str, code: str | None = None) -> ErrorClass:
        text = " ".join(filter(None, (code, error)))
        # A group may be named "quota-service".
        name = re.escape(display_name(self.name))
        return classify_error(re.sub(rf"(?<![\w-]){name}(?![\w-])", "group", text) if name else text)

    def holds(self, failed: datetime | None, succeeded: datetime | None) -> bool:
        """Whether a failure still stands: nothing has succeeded since, and a retry could still be under way."""
        if failed is None:
            # Lines without a time still have an order.
            kinds = [message.kind for message in self.messages(*_ATTEMPT) if message.source == "log"]
            return self.backoff is not None or kinds[-2:] != [Kind.SETTING_SIZE, Kind.SCALE_UP_FINISHED]
        backoff, flags = self.backoff, self.autoscaler.flags
        if backoff and backoff.since and abs(backoff.since - failed) <= _SAME_LOOP * 4:
            # Part of a request can succeed, and the group is in backoff all the same.
            return True
        lasts = flags.duration("max-node-group-backoff-duration") + self.provision_time
        # What a person chose to paste bears on the incident, however long ago it was.
        is_old = is_before(failed + lasts, self.autoscaler.now) and not self.frame.is_partial
        return not is_before(failed, succeeded) and not is_old

    def status_evidence(self) -> tuple[StatusOfGroup, ...]:
        status, whole = self.status, self.autoscaler.status
        if status is None or whole is None:
            return ()
        return (StatusOfGroup(self.name, status, source="status", at=whole.at),)

    def fault(self, found: Fault) -> Fault:
        """Adds the subject and the state of the backoff."""
        until = self.backoff.until if self.backoff else None
        return replace(found, subject=self.subject, in_backoff=self.backoff is not None, backoff_until=until)
