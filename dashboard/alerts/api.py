"""Alerts, rules, channels, deliveries and silences under /api/v1/."""

from typing import TypeVar

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema
from msgspec import convert
from msgspec.structs import asdict
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.alerts import answers, inputs
from dashboard.alerts.actions import author
from dashboard.api.base import Endpoint, Listing
from decisions.alerts.rules import RuleSpec, rules_in_force
from decisions.alerts.transports.base import Destination
from decisions.alerts.warnings import link_warning, silence_warnings
from decisions.cluster.errors import InputError
from decisions.models import Alert, Channel, Delivery, Silence
from decisions.queries import alerts as queries
from decisions.services.alerts import add_silence, close_alert, end_silence, remove_rule, save_rule
from decisions.services.channels import add_channel, change_channel, remove_channel, send_test

_T = TypeVar("_T")
TOPIC = "Alerts"


def _found(record: _T | None, what: str) -> _T:
    if record is None:
        raise NotFound(f"There is no such {what}.")
    return record


def _channel(name: str) -> Channel:
    return _found(queries.channel_named(name), "channel")


class AlertList(Listing[Alert]):
    """Alerts, the newest first. Each is one root cause."""

    topic, item, filters = TOPIC, answers.AlertAnswer, inputs.AlertFilters

    def rows(self) -> QuerySet[Alert]:
        return queries.alerts()

    def present(self, row: Alert) -> answers.AlertAnswer:
        return answers.alert_answer(row)


class AlertDetail(Endpoint):
    """One alert."""

    topic, answer = TOPIC, answers.AlertAnswer

    def get(self, request: Request, id: str) -> Response:
        return Response(answers.alert_answer(_found(queries.alert_with_id(id), "alert")))


class AlertClosing(Endpoint):
    """Resolves a firing alert by hand. If a rule still matches, a new one fires."""

    topic = TOPIC

    def post(self, request: Request, id: str) -> Response:
        close_alert(_found(queries.alert_with_id(id), "alert"))
        return Response(status=204)


class RuleList(Endpoint):
    """Every rule in force, the defaults included."""

    topic, answer = TOPIC, answers.RuleAnswers

    def get(self, request: Request) -> Response:
        channels = list(queries.channels())
        rules = [answers.rule_answer(found, channels) for found in rules_in_force().values()]
        return Response(answers.RuleAnswers(results=rules))


class RuleDetail(Endpoint):
    """One rule."""

    topic, answer = TOPIC, answers.RuleAnswer

    def get(self, request: Request, name: str) -> Response:
        return Response(answers.rule_answer(_found(rules_in_force().get(name), "rule"), list(queries.channels())))

    @extend_schema(request=inputs.RuleInput, responses=answers.RuleAnswer)
    def put(self, request: Request, name: str) -> Response:
        """Creates or replaces the rule."""
        save_rule(convert(self.body(inputs.RuleInput) | {"name": name}, RuleSpec))
        return self.get(request, name)

    def delete(self, request: Request, name: str) -> Response:
        """Removes the rule. A default rule goes back to its defaults."""
        remove_rule(_found(rules_in_force().get(name), "rule").rule.name)
        return Response(status=204)


class ChannelList(Listing[Channel]):
    """The channels that alerts go to."""

    topic, item, order = TOPIC, answers.ChannelAnswer, ("name",)

    def rows(self) -> QuerySet[Channel]:
        return queries.channels()

    def present(self, row: Channel) -> answers.ChannelAnswer:
        return answers.channel_answer(row)

    @extend_schema(request=inputs.ChannelInput, responses={201: answers.NewChannelAnswer})
    def post(self, request: Request) -> Response:
        """Adds a channel."""
        given = self.body(inputs.ChannelInput)
        address = Destination(given.get("url", ""), given.get("secret", ""))
        channel, secret = add_channel(given["name"], given["kind"], address, given.get("takes", ""))
        answer = answers.NewChannelAnswer(**asdict(self.present(_channel(channel.name))), secret=secret)
        return Response(answer, status=201, headers={"Cache-Control": "no-store"})


class ChannelDetail(Endpoint):
    """One channel."""

    topic, answer = TOPIC, answers.ChannelAnswer

    def get(self, request: Request, name: str) -> Response:
        return Response(answers.channel_answer(_channel(name)))

    @extend_schema(request=inputs.ChannelChange, responses=answers.ChannelAnswer)
    def patch(self, request: Request, name: str) -> Response:
        """Changes what is given, and keeps the rest."""
        channel, given = _channel(name), self.body(inputs.ChannelChange)
        change_channel(channel, Destination(given.get("url", ""), given.get("secret", "")), given.get("takes", ""))
        return self.get(request, name)

    def delete(self, request: Request, name: str) -> Response:
        """Removes the channel. It still sends its waiting messages, and a resolution of each open alert."""
        remove_channel(_channel(name))
        return Response(status=204)


class ChannelTest(Endpoint):
    """Queues a test message. Its result appears in the deliveries."""

    topic = TOPIC

    @extend_schema(responses={202: answers.QueuedTestAnswer})
    def post(self, request: Request, name: str) -> Response:
        queued = answers.delivery_answer(send_test(_channel(name)))
        return Response(answers.QueuedTestAnswer(**asdict(queued), warning=link_warning()), status=202)


class DeliveryList(Listing[Delivery]):
    """The delivery log, the newest first."""

    topic, item, filters = TOPIC, answers.DeliveryAnswer, inputs.DeliveryFilters

    def rows(self) -> QuerySet[Delivery]:
        return queries.deliveries()

    def present(self, row: Delivery) -> answers.DeliveryAnswer:
        return answers.delivery_answer(row)


class SilenceList(Listing[Silence]):
    """Silences, the newest first."""

    topic, item, filters = TOPIC, answers.SilenceAnswer, inputs.SilenceFilters

    def rows(self) -> QuerySet[Silence]:
        return queries.silences(self.given.get("active"))

    def present(self, row: Silence) -> answers.SilenceAnswer:
        return answers.silence_answer(row)

    @extend_schema(request=inputs.SilenceInput, responses={201: answers.NewSilenceAnswer})
    def post(self, request: Request) -> Response:
        """Starts a silence."""
        given = self.body(inputs.SilenceInput)
        uid = given.pop("alert", "")
        alert = queries.alert_with_id(uid) if uid else None
        if uid and alert is None:
            raise InputError("There is no alert with that id.")
        silence = add_silence(**given, alert=alert, created_by=author(request))
        warning = silence_warnings([silence]).get(silence.pk)
        return Response(answers.NewSilenceAnswer(**asdict(self.present(silence)), warning=warning), status=201)


class SilenceDetail(Endpoint):
    """One silence."""

    topic, answer = TOPIC, answers.SilenceAnswer

    def get(self, request: Request, id: int) -> Response:
        return Response(answers.silence_answer(_found(queries.silences().filter(pk=id).first(), "silence")))

    def delete(self, request: Request, id: int) -> Response:
        """Ends the silence now."""
        end_silence(_found(queries.silences().filter(pk=id).first(), "silence"))
        return Response(status=204)


urlpatterns = [
    path("alerts/", AlertList.as_view(), name="alerts"),
    path("alerts/<slug:id>/", AlertDetail.as_view(), name="alert"),
    path("alerts/<slug:id>/close/", AlertClosing.as_view(), name="alert-close"),
    path("rules/", RuleList.as_view(), name="rules"),
    path("rules/<slug:name>/", RuleDetail.as_view(), name="rule"),
    path("channels/", ChannelList.as_view(), name="channels"),
    path("channels/<slug:name>/", ChannelDetail.as_view(), name="channel"),
    path("channels/<slug:name>/test/", ChannelTest.as_view(), name="channel-test"),
    path("deliveries/", DeliveryList.as_view(), name="deliveries"),
    path("silences/", SilenceList.as_view(), name="silences"),
    path("silences/<int:id>/", SilenceDetail.as_view(), name="silence"),
]
