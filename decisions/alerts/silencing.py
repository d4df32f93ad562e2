"""Decides which silences cover an alert."""

from collections.abc import Sequence
from datetime import datetime

from decisions.alerts.rules import RuleMatch, admits, matches_by_key, rules_in_force
from decisions.alerts.signals import ClusterSignals
from decisions.models import Alert, Cluster, Silence


class Silences:
    """Those in force."""

    def __init__(self, cluster: Cluster, now: datetime) -> None:
        self._cluster = cluster
        self._active = list(Silence.objects.filter(until__gt=now).select_related("alert"))

    def apply(self, alert: Alert, matches: Sequence[RuleMatch]) -> list[RuleMatch]:
        """Notes on the alert which silences cover any of its matches, and returns the matches that none covers."""
        # One workload often matches several rules, and its alert shows only the first to page.
        shown: dict[int, str] = {}
        for match in sorted(matches, key=lambda match: (match.severity != "page", match.rule.after)):
            shown.setdefault(id(match.signal), match.rule.name)
        covering, unsilenced = {silence.pk for silence in self._active if self._names(silence, alert)}, []
        for match in matches:
            found = {one.pk for one in self._active if self._covers(one, alert, match, shown[id(match.signal)])}
            covering |= found
            if not found:
                unsilenced.append(match)
        alert.silenced_by = sorted(covering)
        alert.silenced = not unsilenced if matches else bool(covering)
        return unsilenced

    def _names(self, silence: Silence, alert: Alert) -> bool:
        """For an alert that no rule matches at the moment."""
        return alert.unmatched_at is not None and (silence.alert == alert or silence.pk in alert.silenced_by)

    def _covers(self, silence: Silence, alert: Alert, match: RuleMatch, first_rule: str) -> bool:
        signal = match.signal
        names = {
            "cluster": [self._cluster.name],
            "namespace": [signal.namespace],
            "group": list(signal.groups),
            "cause": [signal.cause or ""],
        }
        rules = [match.rule.name, first_rule]
        if _follows_shown_rule(silence, alert, match):
            rules.append(alert.content.rule)
        return (
            all(admits(getattr(silence, field).split(), *values) for field, values in names.items())
            and any(admits(silence.rule.split(), rule) for rule in rules)
            and (silence.alert is None or _is_same(silence.alert, alert, match))
            and (silence.covers_pages or match.severity != "page")
        )


def _follows_shown_rule(silence: Silence, alert: Alert, match: RuleMatch) -> bool:
    """The rule that an alert shows stands for all its matches, except a ticket's page and a later halt."""
    if not alert.detail or (match.severity == "page" and alert.severity != "page"):
        return False
    return match.rule.when != "autoscaler-down" or alert.started_at <= silence.created_at


def _is_same(silenced: Alert, alert: Alert, match: RuleMatch) -> bool:
    """A silence on an alert also covers the same root cause, or the same workload, when it comes back."""
    is_same_cause = silenced.key in (alert.key, match.signal.workload_key)
    return silenced.pk == alert.pk or (silenced.cluster_id == alert.cluster_id and is_same_cause)


def mark_silenced(cluster: Cluster, now: datetime) -> None:
    """Shows a new or ended silence on the open alerts at once. Only a collection sends anything."""
    alerts = list(cluster.alerts.filter(resolved_at=None))
    rules = [rule for rule, _ in rules_in_force().values()]
    matches, silences = matches_by_key(rules, ClusterSignals(cluster, now, alerts)), Silences(cluster, now)
    for alert in alerts:
        before = alert.silenced, alert.silenced_by
        silences.apply(alert, matches.get(alert.key, []))
        if (alert.silenced, alert.silenced_by) != before:
            Alert.objects.filter(pk=alert.pk).update(silenced=alert.silenced, silenced_by=alert.silenced_by)
