"""Moves a cluster's alerts from pending to firing to resolved. It runs in a transaction that locks the cluster."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from decisions.alerts.content import content_of, rank
from decisions.alerts.endings import Ending, Endings
from decisions.alerts.message import clip
from decisions.alerts.outbox import new_id
from decisions.alerts.routing import Router
from decisions.alerts.rules import Rule, RuleMatch, matches_by_key, rules_in_force
from decisions.alerts.signals import COLLECTION, HALT_KEYS, ClusterSignals, member_of
from decisions.alerts.silencing import Silences
from decisions.models import Alert, Cluster
from decisions.models.text import to_json

# However old its pods are, a verdict must be seen for this long. One odd collection then pages nobody.
SETTLE_SECONDS = 30
_FLAP_WINDOW = timedelta(hours=1)
_FLAP_FACTOR, _LONGEST_FLAP_SECONDS = 4, 3600
_COLUMNS = [field.attname for field in Alert._meta.fields if not field.primary_key]


def evaluate_records(cluster: Cluster, now: datetime) -> None:
    """Runs after a collection. Does nothing without the pods and nodes, since the records are then out of date."""
    alerts = list(cluster.alerts.filter(resolved_at=None).exclude(key=COLLECTION))
    current = ClusterSignals(cluster, now, alerts)
    if cluster.is_live and current.has_pods_and_nodes:
        rules = [rule for rule, _ in rules_in_force().values() if rule.when != "collection-failing"]
        _Evaluation(current, alerts, rules).run()


def evaluate_collection(cluster: Cluster, now: datetime) -> None:
    """Evaluates `collection-failing` alone, since it must run when no collection does."""
    rules = [rule for rule, _ in rules_in_force().values() if rule.when == "collection-failing"]
    alerts = list(cluster.alerts.filter(resolved_at=None, key=COLLECTION))
    _Evaluation(ClusterSignals(cluster, now, alerts), alerts, rules).run()


def _columns(alert: Alert) -> list[Any]:
    return [getattr(alert, name) for name in _COLUMNS]


def _members(matches: Sequence[RuleMatch]) -> list[str]:
    return sorted({member_of(match.signal.decision) for match in matches if match.signal.decision})


def _without_placeholders(matches: list[RuleMatch]) -> list[RuleMatch]:
    """Placeholder pods are left out of an alert that has real pods, or another reason to page."""
    others = [match for match in matches if not match.signal.is_placeholder]
    return others if any(match.signal.decision or match.severity == "page" for match in others) else matches


class _Evaluation:
    def __init__(self, current: ClusterSignals, alerts: list[Alert], rules: Sequence[Rule]) -> None:
        self.rules = {rule.name: rule for rule in rules}
        self.current, self.now = current, current.now
        self.open = {alert.key: alert for alert in alerts}
        self.before = {alert.uid: _columns(alert) for alert in alerts}
        self.former_keys = {alert.uid: alert.key for alert in alerts}
        self.dropped: list[Alert] = []

    def run(self) -> None:
        matches = matches_by_key(self.rules.values(), self.current)
        if not (matches or self.open):
            return
        self.router = Router(list(self.open.values()), self.now)
        matches = {key: found for key, found in matches.items() if self._sustains(self.open.get(key), found)}
        self._follow_causes(matches)
        for key, found in matches.items():
            if key not in self.open:
                self.open[key] = Alert(uid=new_id("alert"), cluster=self.current.cluster, key=key, started_at=self.now)
            self._hold(self.open[key], found)
        since = min((alert.unmatched_at or self.now for alert in self.open.values()), default=self.now)
        endings = Endings(self.current, {key: self.open[key] for key in matches}, since)
        for key in self.open.keys() - matches.keys():
            self._release(self.open[key], endings)
        self._save()

    @staticmethod
    def _sustains(alert: Alert | None, matches: Sequence[RuleMatch]) -> bool:
        """A page ends once its pods run, though its group may stay full. That becomes a ticket of its own."""
        if alert is None or alert.state != Alert.State.FIRING or alert.severity != "page":
            return True
        real = [match for match in matches if not match.signal.is_placeholder]
        # A page from an earlier release may be about placeholder pods. It stays open, or it would be sent again.
        was_about_them = not set(alert.members).isdisjoint(_members(matches))
        return was_about_them or any(match.signal.decision or match.rule.severity == "page" for match in real)

    def _follow_causes(self, matches: dict[str, list[RuleMatch]]) -> None:
        """Moves an alert to its workloads' new cause. A halted autoscaler always gets a separate alert."""
        unmatched = {
            member: alert
            for key, alert in self.open.items()
            if key not in matches and key not in HALT_KEYS and alert.state == Alert.State.FIRING
            for member in alert.members
        }
        for key, found in matches.items() if unmatched else ():
            present = self.open.get(key)
            if key in HALT_KEYS or (present and present.state == Alert.State.FIRING):
                continue
            earlier_alerts = (unmatched[member] for member in _members(found) if member in unmatched)
            if alert := next((earlier for earlier in earlier_alerts if earlier.key not in matches), None):
                self.dropped += [present] if present else []
                del self.open[alert.key]
                alert.key, self.open[key] = key, alert

    def _hold(self, alert: Alert, matches: list[RuleMatch]) -> None:
        alert.unmatched_at, alert.clear_since, alert.note = None, None, ""
        unsilenced = self._silences.apply(alert, matches)
        # A silenced alert still fires, but sends nothing.
        due = [match for match in unsilenced or matches if self._is_due(alert, match)]
        self._describe(alert, _without_placeholders(matches), due or unsilenced or matches, is_due=bool(due))
        if due and alert.state == Alert.State.PENDING:
            alert.state, alert.fired_at = Alert.State.FIRING, self.now
        deciding = [match for match in matches if match.severity == alert.severity] or matches
        alert.rules = sorted({match.rule.name for match in deciding})
        alert.clear_after = max(match.rule.clear_after for match in deciding)
        if alert.state == Alert.State.FIRING and unsilenced:
            self.router.notify(alert, (pk for m in due for pk in self.router.channels_for(m.rule, m.severity)))

    def _clear_after(self, alert: Alert) -> int:
        """By its rules as they are now, which may have changed since they last matched."""
        rules = [self.rules[name] for name in alert.rules or [alert.content.rule] if name in self.rules]
        seconds = max((rule.clear_after for rule in rules), default=alert.clear_after)
        if alert.fired_at is None:
            return seconds
        flaps = len([at for at in self._resolutions[alert.key] if at >= alert.fired_at - _FLAP_WINDOW])
        return max(seconds, min(seconds * int(_FLAP_FACTOR**flaps), _LONGEST_FLAP_SECONDS))

    def _describe(self, alert: Alert, matches: list[RuleMatch], candidates: list[RuleMatch], is_due: bool) -> None:
        lead = min(candidates, key=lambda match: (match.severity != "page", rank(match.signal), match.rule.after))
        rule, severity = lead.rule.name, lead.severity
        if alert.state == Alert.State.FIRING:
            old = alert.content
            if self.router.has_paged(alert):
                severity = "page"
            elif not is_due:
                severity = old.severity
            if severity == old.severity and alert.key == self.former_keys[alert.uid]:
                rule = old.rule  # Receivers may know it by its rule.
        described = [match for match in matches if match.severity == lead.severity or match.signal.decision] or matches
        signal = min((match.signal for match in described), key=rank)
        content = content_of(self.current.name, rule, severity, signal, [match.signal for match in matches])
        alert.severity, alert.detail, alert.members = severity, to_json(content), _members(matches)
        alert.content = content

    def _is_due(self, alert: Alert, match: RuleMatch) -> bool:
        seen = (self.now - alert.started_at).total_seconds()
        lasted = (self.current.cluster_now - match.signal.since).total_seconds() if match.signal.since else seen
        if match.signal.is_one_off and match.signal.is_blocked:
            lasted = max(lasted, seen)  # Each run may time out and be replaced before it is old enough.
        return max(lasted, 0) >= match.rule.after and seen >= min(match.rule.after, SETTLE_SECONDS)

    def _release(self, alert: Alert, endings: Endings) -> None:
        alert.unmatched_at = alert.unmatched_at or self.now
        if alert.silenced_by or alert.silenced:
            self._silences.apply(alert, [])
        is_over, note, is_known = endings.of(alert) if alert.state == Alert.State.FIRING else Ending(True, "")
        alert.clear_since, alert.note = (alert.clear_since or self.now) if is_over else None, clip(note, 600)
        if alert.clear_since and (self.now - alert.clear_since).total_seconds() >= self._clear_after(alert):
            if alert.state == Alert.State.FIRING:
                self.router.resolve(alert, alert.note, is_known=is_known)
            else:
                self.dropped.append(alert)

    def _save(self) -> None:
        dropped = {alert.uid for alert in self.dropped}
        for alert in self.dropped:
            alert.discard(self.now)
        kept = [alert for alert in self.open.values() if alert.uid not in dropped]
        for alert in kept:
            if alert.pk and _columns(alert) != self.before[alert.uid]:
                alert.save()
        Alert.objects.bulk_create([alert for alert in kept if not alert.pk], batch_size=200)
        self.router.commit()

    @cached_property
    def _silences(self) -> Silences:
        return Silences(self.current.cluster, self.now)

    @cached_property
    def _resolutions(self) -> dict[str, list[datetime]]:
        """By key, when the alerts that came shortly before the open ones were resolved."""
        since = min(alert.fired_at or self.now for alert in self.open.values()) - _FLAP_WINDOW
        recent = self.current.cluster.alerts.filter(state=Alert.State.RESOLVED, resolved_at__gte=since)
        times = defaultdict(list)
        for key, at in recent.values_list("key", "resolved_at"):
            times[key].append(at or self.now)
        return times
