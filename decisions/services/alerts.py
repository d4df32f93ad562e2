"""Changes rules and silences, and does the upkeep of alerts that no collection does."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from msgspec import Struct

from decisions.alerts.evaluate import evaluate_collection
from decisions.alerts.routing import Router
from decisions.alerts.rules import RuleSpec, admits, check_patterns, make_rule, rules_in_force, seconds_in
from decisions.alerts.signals import COLLECTION, key_of
from decisions.alerts.silencing import mark_silenced
from decisions.cluster.errors import InputError
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.frame import Source
from decisions.models import Alert, Channel, Cluster, Delivery, Silence, StoredRule
from decisions.models.alerts import Origin
from decisions.models.text import NAME_LENGTH, storable, to_json
from decisions.queries.alerts import unseen_clusters
from decisions.queries.clusters import watched_clusters
from decisions.services.channels import is_managed_in_dashboard, prune_channels
from decisions.services.declared_channels import ChannelSpec, declare_channels
from decisions.services.prune import delete_in_batches

GIVE_UP_AFTER = timedelta(days=3)


class AlertsSection(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The file's `alerts`."""

    channels: tuple[ChannelSpec, ...] = ()
    rules: tuple[RuleSpec, ...] = ()


@transaction.atomic
def declare_alerts(section: AlertsSection) -> None:
    declare_channels(section.channels, Origin.FILE)
    # What the pages did to a channel must not stop a start, so such a rule gets only a warning.
    named_before = {
        name for rule, origin in rules_in_force().values() if origin == Origin.FILE for name in rule.channels
    }
    named = {name for spec in section.rules for name in spec.channels}
    accepted = {name for name in named if is_managed_in_dashboard(name, was_accepted=name in named_before)}
    StoredRule.objects.filter(origin=Origin.FILE).delete()
    for spec in section.rules:
        if [other.name for other in section.rules].count(spec.name) > 1:
            raise InputError(f"Rule {spec.name} is declared more than once.")
        _store_rule(spec, Origin.FILE, accepted)


def add_rule(spec: RuleSpec) -> None:
    if spec.name in rules_in_force():
        raise InputError(f"There is already a rule named {spec.name}.")
    _store_rule(spec, Origin.DASHBOARD)


def save_rule(spec: RuleSpec) -> None:
    _check_not_in_file(spec.name)
    _store_rule(spec, Origin.DASHBOARD)


def remove_rule(name: str) -> None:
    """Removes a rule. A default rule goes back to its defaults."""
    _check_not_in_file(name)
    StoredRule.objects.filter(name=name, origin=Origin.DASHBOARD).delete()


def _check_not_in_file(name: str) -> None:
    if (found := rules_in_force().get(name)) and found.read_only:
        raise InputError(f"{name} is set by the configuration file. Change it there, and restart.")


def _store_rule(spec: RuleSpec, origin: Origin, unchecked: Collection[str] = ()) -> None:
    rule, known = make_rule(spec), dict(Channel.objects.values_list("name", "takes"))
    for name in sorted(set(rule.channels).difference(unchecked)):
        if name not in known:
            raise InputError(
                f"Rule {rule.name} names a channel that does not exist. There are: {', '.join(known) or 'none'}."
            )
        if known[name] == Channel.Takes.PAGES and rule.severity == "ticket":
            raise InputError(f"Rule {rule.name} makes tickets, and the channel {name} takes only pages.")
    StoredRule.objects.update_or_create(name=rule.name, origin=origin, defaults={"detail": to_json(rule)})


def add_silence(
    duration: int | str, *, alert: Alert | None = None, reason: str = "", created_by: str = "", **filters: str
) -> Silence:
    """`filters` are cluster, namespace, group, cause and rule, each with patterns separated by commas or spaces."""
    patterns = {name: text.replace(",", " ").split() for name, text in filters.items()}
    for name, words in patterns.items():
        check_patterns(name, words)
        if len(" ".join(words)) > NAME_LENGTH:
            raise InputError(f"A silence's {name} takes at most {NAME_LENGTH} characters.")
    if not (alert or any(patterns.values())):
        raise InputError("Say what to silence. For everything, give * as the cluster.")
    if not (seconds := seconds_in(duration)):
        raise InputError("A silence must last at least a second.")
    now = timezone.now()
    silence = Silence.objects.create(
        **{name: " ".join(words) for name, words in patterns.items()},
        alert=alert,
        covers_pages=alert is None or alert.severity == "page",
        reason=storable(reason),
        created_by=created_by,
        created_at=now,
        until=now + timedelta(seconds=seconds),
    )
    _show_silences(silence)
    return silence


def end_silence(silence: Silence) -> None:
    silence.until = min(silence.until, timezone.now())
    silence.save(update_fields=["until"])
    _show_silences(silence)


def _show_silences(changed: Silence) -> None:
    alerting = Cluster.objects.filter(pk__in=Alert.objects.filter(resolved_at=None).values("cluster"))
    for cluster in alerting.filter(pk=changed.alert.cluster_id or 0) if changed.alert else alerting:
        if admits(changed.cluster.split(), cluster.name):
            mark_silenced(cluster, timezone.now())


def check_collection() -> None:
    """Alerts on clusters that are not being collected, and ends the alerts of those that are no longer watched."""
    now, watched = timezone.now(), watched_clusters()
    still_open = Alert.objects.filter(resolved_at=None)
    alerting = still_open.filter(key=COLLECTION, cluster__watched=True).values_list("cluster", flat=True)
    for pk in {*alerting, *(cluster.pk for cluster in unseen_clusters())}:
        with transaction.atomic():
            # A worker that froze in its write still locks its cluster. Waiting would leave all the others unchecked.
            if cluster := watched.select_for_update(skip_locked=True).filter(pk=pk).first():
                evaluate_collection(cluster, now)
    abandoned = still_open.filter(Q(cluster=None) | Q(cluster__watched=False))
    if abandoned.exists():
        with transaction.atomic():
            alerts = abandoned.select_for_update(of=["self"], skip_locked=True)
            _close(list(alerts), "Whyscale no longer watches this cluster, so it cannot tell whether this is over.")


@transaction.atomic
def close_alert(alert: Alert) -> None:
    """Closes an alert that missing data keeps open. If a rule still matches, a new alert fires."""
    if cluster := Cluster.objects.select_for_update().filter(pk=alert.cluster_id or 0).first():
        _end_unseen_findings(cluster, alert.key)
    _close(list(Alert.objects.filter(pk=alert.pk, state=Alert.State.FIRING)), "The alert was closed by hand.")


def _end_unseen_findings(cluster: Cluster, key: str) -> None:
    """Left open, they would raise the alert again at once."""
    if cluster.observed_at is None:
        return
    read = set(cluster.coverage.filter(end=cluster.observed_at).values_list("source", flat=True))
    for row in cluster.findings.current() if Source.CLUSTER in read else ():
        if key_of(Cause(row.cause), row.subject) == key and (lost := sorted(set(row.sources) - read)):
            cluster.findings.filter(pk=row.pk).update(end=cluster.observed_at, lost_sources=lost)


def _close(alerts: Sequence[Alert], note: str) -> None:
    router = Router(alerts, timezone.now())
    for alert in alerts:
        if alert.state == Alert.State.PENDING:
            alert.discard(timezone.now())
        else:
            router.resolve(alert, note, is_known=False)
            alert.save()
    router.commit()


def prune_alerts() -> None:
    now = timezone.now()
    _give_up(now)
    cutoff = now - timedelta(days=settings.RETENTION_DAYS)
    delete_in_batches(Delivery.objects.filter(created_at__lt=cutoff).exclude(state=Delivery.State.WAITING))
    delete_in_batches(Silence.objects.filter(until__lt=cutoff))
    delete_in_batches(Alert.objects.filter(resolved_at__lt=cutoff).exclude(silences__until__gt=now))
    prune_channels(cutoff)


def _give_up(now: datetime) -> None:
    stale = Delivery.objects.filter(state=Delivery.State.WAITING, created_at__lt=now - GIVE_UP_AFTER)
    stale.update(
        state=Delivery.State.FAILED, last_error=f"The message could not be sent within {GIVE_UP_AFTER.days} days."
    )
