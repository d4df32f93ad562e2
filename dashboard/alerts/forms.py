"""The forms. They only shape the input: the services check it, as they do for the API and the file."""

from typing import Any

from django import forms
from msgspec import convert

from decisions.alerts.rules import CONDITIONS, FILTERS, Rule, RuleSpec, as_duration
from decisions.alerts.transports import TRANSPORTS
from decisions.alerts.transports.base import Destination
from decisions.models import Channel

DURATIONS = {"1h": "1 hour", "4h": "4 hours", "12h": "12 hours", "1d": "1 day", "7d": "7 days", "30d": "30 days"}
_SECRET_HELP = {
    "webhook": "Signs each request. A new channel that is given none gets one, which is shown once.",
    "pagerduty": "The integration key of an Events API v2 integration.",
    "alertmanager": "A bearer token, if it needs one.",
}
_URL_HELP = {
    "webhook": "Any receiver that takes a POST of JSON.",
    "slack": "An incoming webhook, which starts with https://hooks.slack.com/.",
    "teams": "The URL of a workflow that starts when a Teams webhook request is received.",
    "pagerduty": "Only for the EU region: https://events.eu.pagerduty.com/v2/enqueue.",
    "alertmanager": "Such as http://alertmanager.monitoring:9093. Add one channel for each replica.",
}


def _text(label: str, help_text: str = "", example: str = "", required: bool = False) -> forms.CharField:
    widget = forms.TextInput({"placeholder": example} if example else {})
    return forms.CharField(label=label, help_text=help_text, required=required, max_length=4000, widget=widget)


def _hidden(label: str) -> forms.CharField:
    """Never filled in again, not even after an error."""
    return forms.CharField(label=label, required=False, widget=forms.PasswordInput({"autocomplete": "new-password"}))


class ChannelForm(forms.Form):
    name = _text("Name", example="team-shop", required=True)
    url = _hidden("URL")
    secret = _hidden("Secret")
    takes = forms.ChoiceField(label="Takes", choices=Channel.Takes.choices)

    def __init__(self, data: Any, kind: str, channel: Channel | None = None) -> None:
        super().__init__(data, initial={"takes": channel.takes if channel else TRANSPORTS[kind].takes_by_default})
        self.fields["url"].help_text, self.fields["secret"].help_text = _URL_HELP[kind], _SECRET_HELP.get(kind, "")
        if channel:
            del self.fields["name"]
            self.fields["url"].widget.attrs["placeholder"] = "Unchanged"
            self.fields["secret"].widget.attrs["placeholder"] = "Unchanged"
        if kind not in _SECRET_HELP:
            del self.fields["secret"]

    @property
    def destination(self) -> Destination:
        return Destination(self.cleaned_data["url"], self.cleaned_data.get("secret", ""))


class RuleForm(forms.Form):
    name = _text("Name", example="team-shop", required=True)
    when = forms.ChoiceField(
        label="When", choices=[(name, f"{item.meaning} ({item.default.severity})") for name, item in CONDITIONS.items()]
    )
    enabled = forms.BooleanField(label="Enabled", required=False, initial=True)
    severity = forms.ChoiceField(
        label="Severity",
        choices=[("", "The condition's default"), ("page", "Page"), ("ticket", "Ticket")],
        required=False,
    )
    after = _text("Fires after", "Such as 90s, 10m or 1h. Empty takes the condition's default.")
    clear_after = _text("Resolves after", "How long it must stay clear. A change also applies to open alerts.")
    percent = forms.IntegerField(
        label="Percent of the maximum", help_text="For a group near its maximum.", required=False
    )
    page_if_possible = forms.BooleanField(
        label="Page even when it is only possible that something is wrong", required=False
    )
    clusters = _text("Clusters", "Empty matches all. * is a wildcard, and ! excludes: prod-*, !prod-test")
    namespaces = _text("Namespaces")
    groups = _text("Node groups")
    causes = _text("Causes", "Codes such as max-size-reached. Expected waits match only when named.")
    channels = forms.MultipleChoiceField(
        label="Channels",
        help_text="With none ticked, every channel that takes this severity.",
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )

    def __init__(self, data: Any, channels: list[str], rule: Rule | None = None) -> None:
        super().__init__(data, initial=_initial(rule) if rule else {})
        self.fields["channels"].choices = [(name, name) for name in channels]  # type: ignore[attr-defined]
        if not channels:
            del self.fields["channels"]
        if rule:
            self.fields["name"].disabled = True
            self.fields["when"].disabled = rule.name in CONDITIONS
        if rule and rule.name in CONDITIONS and rule.when != "group-near-max":
            del self.fields["percent"]

    @property
    def spec(self) -> RuleSpec:
        given = {name: value for name, value in self.cleaned_data.items() if value != ""}
        lists = {name: given.get(name, "").replace(",", " ").split() for name in FILTERS}
        return convert(given | lists, RuleSpec)


def _initial(rule: Rule) -> dict[str, Any]:
    plain = {name: getattr(rule, name) for name in RuleForm.base_fields}
    durations = {"after": as_duration(rule.after), "clear_after": as_duration(rule.clear_after)}
    return plain | durations | {name: ", ".join(getattr(rule, name)) for name in FILTERS}


class AlertSilenceForm(forms.Form):
    duration = forms.ChoiceField(label="For", choices=list(DURATIONS.items()), initial="4h")
    reason = _text("Reason")


class SilenceForm(AlertSilenceForm):
    cluster = _text("Cluster", "Each field that is filled in must match. * is a wildcard.")
    namespace = _text("Namespace")
    group = _text("Node group")
    cause = _text("Cause", "A code such as max-size-reached.")
    rule = _text("Rule")

    field_order = ["cluster", "namespace", "group", "cause", "rule"]
