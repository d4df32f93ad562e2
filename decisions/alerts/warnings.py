"""Settings that are allowed, but with which an alert would not do what its author expects."""

from collections.abc import Collection

from django.conf import settings
from django.utils import timezone

from decisions.alerts.routing import reached
from decisions.alerts.rules import Rule, admits, rules_in_force
from decisions.models import Alert, Channel, Cluster, Silence

NO_LINKS = "Alerts have no link to the dashboard. Set WHYSCALE_BASE_URL to the address at which people open it."


def link_warning() -> str | None:
    return None if settings.BASE_URL else NO_LINKS


def rule_warning(rule: Rule, channels: Collection[Channel]) -> str | None:
    if not rule.enabled:
        return None
    names = [channel.name for channel in reached(rule, rule.severity, channels)]
    if not names:
        return f"Rule {rule.name} sends to no channel: none takes its {rule.severity}s."
    if gone := sorted(set(rule.channels) - {channel.name for channel in channels}):
        return f"Rule {rule.name} names a channel that is gone ({', '.join(gone)}). It sends to {', '.join(names)}."
    return None


def rule_warnings() -> list[str]:
    """Of the rules that page or name a channel. Tickets that go nowhere are usual with a pager alone."""
    channels = list(Channel.objects.all())
    rules = [rule for rule, _ in rules_in_force().values() if rule.channels or (channels and rule.severity == "page")]
    return [warning for rule in rules if (warning := rule_warning(rule, channels))]


def silence_warnings(silences: Collection[Silence]) -> dict[int, str]:
    """By id, for those in force that match no open alert."""
    matched = {pk for ids in Alert.objects.filter(resolved_at=None).values_list("silenced_by", flat=True) for pk in ids}
    known = {"rule": list(rules_in_force()), "cluster": list(Cluster.objects.values_list("name", flat=True))}
    now, warnings = timezone.now(), {}
    for silence in silences:
        if silence.until <= now or silence.pk in matched:
            continue
        advice = "It applies if the alert returns." if silence.alert_id else "Check its names, unless it is for later."
        for field, names in known.items():
            if (text := getattr(silence, field)) and not any(admits(text.split(), name) for name in names):
                advice = f"No {field} is named {text}."
        warnings[silence.pk] = f"This silence matches no open alert. {advice}"
    return warnings
