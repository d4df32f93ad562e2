"""What the alerts' API takes."""

from typing import Any, get_args

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from dashboard.api.inputs import Input, one_of, text
from dashboard.api.paging import Paged
from decisions.alerts.rules import CONDITIONS, seconds_in
from decisions.alerts.transports import TRANSPORTS
from decisions.cluster.errors import InputError
from decisions.models import Alert, Channel, Delivery
from decisions.models.alerts import Severity


@extend_schema_field({"oneOf": [{"type": "integer"}, {"type": "string"}]})
class Duration(serializers.Field[int, str, int, Any]):
    def to_internal_value(self, data: str) -> int:
        try:
            return seconds_in(data)
        except InputError as error:
            raise serializers.ValidationError(str(error)) from None


def _optional(meaning: str) -> serializers.CharField:
    return serializers.CharField(required=False, allow_blank=True, max_length=4000, help_text=meaning)


def _names(meaning: str = "Names or patterns: `*` is a wildcard and `!` excludes.") -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), required=False, max_length=100, help_text=meaning)


class AlertFilters(Paged):
    state = one_of(Alert.State.values, "Only alerts in this state.")
    severity = one_of(get_args(Severity), "Only pages, or only tickets.")
    cluster = text("Only this cluster's.")
    lookups = {"state": "state", "severity": "severity", "cluster": "cluster__name"}


class DeliveryFilters(Paged):
    channel = text("Only this channel's.")
    alert = text("Only this alert's.")
    state = one_of(Delivery.State.values, "Only deliveries in this state.")
    lookups = {"channel": "channel__name", "alert": "alert__uid", "state": "state"}


class SilenceFilters(Paged):
    active = serializers.BooleanField(help_text="Only those in force, or only those that have ended.")


class RuleInput(Input):
    """What is left out comes from the condition's default rule."""

    when = one_of(list(CONDITIONS), "The condition. A default rule keeps its own.", required=False)
    enabled = serializers.BooleanField(required=False)
    severity = one_of(get_args(Severity), "Whether it should wake someone.", required=False)
    after = Duration(required=False, help_text="How long it must hold: seconds, or text such as `10m`.")
    clear_after = Duration(required=False, help_text="How long it must stay clear.")
    percent = serializers.IntegerField(required=False, help_text="For `group-near-max`.")
    page_if_possible = serializers.BooleanField(required=False)
    clusters, namespaces, groups, causes = _names(), _names(), _names(), _names()
    channels = _names("Empty for every channel that takes its severity.")


class ChannelChange(Input):
    url = _optional("It is never shown again.")
    secret = _optional("A signing secret, a routing key or a bearer token. It is never shown again.")
    takes = one_of(Channel.Takes.values, "Which alerts it gets.", required=False)


class ChannelInput(ChannelChange):
    name = text("Lower-case letters, digits and hyphens.")
    kind = one_of(list(TRANSPORTS), "The kind of receiver.")


class SilenceInput(Input):
    """Each filter that is given must match."""

    duration = Duration(help_text="Seconds, or text such as `4h`. At most 30 days.")
    reason = _optional("For whoever finds it.")
    alert = _optional("An alert's id.")
    cluster, namespace, group, cause, rule = (_optional("Names or patterns, separated by spaces.") for _ in range(5))
