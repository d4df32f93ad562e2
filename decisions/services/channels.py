"""Adds, changes, tests and removes the channels that alerts go to."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from decisions.alerts.message import Notice, NoticeData, absolute
from decisions.alerts.outbox import delivery_of
from decisions.alerts.post import is_refused
from decisions.alerts.routing import close_incidents
from decisions.alerts.rules import check_name, rules_in_force
from decisions.alerts.sealing import seal, unseal
from decisions.alerts.transports import TRANSPORTS
from decisions.alerts.transports.base import Destination
from decisions.alerts.transports.webhook import new_secret
from decisions.alerts.warnings import link_warning
from decisions.cluster.errors import InputError
from decisions.models import Alert, Channel, Delivery, ReportSchedule
from decisions.models.alerts import Origin
from decisions.models.text import storable

FIRST_CHANNEL = "default"


@transaction.atomic
def add_channel(name: str, kind: str, endpoint: Destination, takes: str = "") -> tuple[Channel, str | None]:
    """A webhook that is given no secret gets a new one. It is returned this once."""
    check_channel_name(name, Origin.DASHBOARD)
    if Channel.objects.filter(name=name).exists():
        raise InputError(f"There is already a channel named {name}.")
    made = new_secret() if kind == "webhook" and not endpoint.secret else None
    endpoint = Destination(endpoint.url, made or endpoint.secret)
    return store_channel(reused_or_new(name, kind, endpoint, Origin.DASHBOARD), kind, endpoint, takes), made


@transaction.atomic
def change_channel(channel: Channel, endpoint: Destination, takes: str = "") -> Channel:
    """Changes a channel. Empty values are kept, but a stored token or key is never sent to a new URL."""
    _check_writable(channel)
    old = unseal(channel.sealed) or Destination()
    url, secret = endpoint.url or old.url, endpoint.secret or old.secret
    if url != old.url and secret and not endpoint.secret and channel.kind != "webhook":
        raise InputError("With a new URL, enter the secret again.")
    if channel.kind == "webhook" and not secret:
        raise InputError("The stored secret cannot be read. Enter the URL and the secret again.")
    return store_channel(channel, channel.kind, Destination(url, secret), takes or channel.takes)


def remove_channel(channel: Channel) -> None:
    _check_writable(channel)
    if users := [name for name, (rule, _) in rules_in_force().items() if channel.name in rule.channels]:
        raise InputError(f"Rule {users[0]} sends to {channel.name}. Change the rule first.")
    if report := ReportSchedule.objects.filter(channel=channel.name).first():
        raise InputError(f"Report {report.name} is sent to {channel.name}. Change it in the configuration file first.")
    mark_removed(channel)


@transaction.atomic
def mark_removed(channel: Channel) -> int:
    """Frees its name. It still sends its waiting messages, and then resolves the incidents that it opened."""
    now = timezone.now()
    name = f"{channel.name}_removed_{channel.pk}"
    Channel.objects.filter(pk=channel.pk).update(name=name, former_name=channel.name, removed_at=now)
    return close_incidents(channel, now)


def is_managed_in_dashboard(name: str, *, was_accepted: bool) -> bool:
    """Whether the pages or the API may have changed or removed a channel that the file names.

    `was_accepted` says that an earlier start found it, for a channel of which no record is left.
    """
    channel = Channel.objects.filter(name=storable(name)).first()
    channel = channel or Channel.with_removed.filter(former_name=storable(name)).order_by("removed_at").last()
    return channel.origin == Origin.DASHBOARD if channel else was_accepted


def prune_channels(cutoff: datetime) -> None:
    """A removed channel loses its URL and secret once all is sent, and goes with the rest of the history."""
    done = Channel.with_removed.exclude(removed_at=None).exclude(deliveries__state=Delivery.State.WAITING)
    done.exclude(routes__alert__state=Alert.State.FIRING).update(sealed="", repeat_at=None)
    done.filter(removed_at__lt=cutoff).delete()


@transaction.atomic
def send_test(channel: Channel) -> Delivery:
    """Queues a test message ahead of the others, and resumes a channel that was paused."""
    _check_in_use(channel)
    _resume(channel)
    verdict = link_warning() or "Nothing is wrong, and there is nothing to do."
    lines = (f"The channel {channel.name} works. {verdict}",)
    data = NoticeData(title="Test from Whyscale", lines=lines, url=absolute("/alerts/"))
    delivery = delivery_of(Notice(type="test", timestamp=timezone.now(), data=data), channel)
    delivery.save()
    return delivery


def check_channel_name(name: str, origin: Origin) -> None:
    check_name(name, "channel")
    if name == FIRST_CHANNEL and origin != Origin.ENVIRONMENT:
        raise InputError(f"The name {FIRST_CHANNEL} is kept for the channel of --alert-url. Choose another.")


def _check_in_use(channel: Channel) -> None:
    if channel.removed_at:
        raise InputError(f"{channel.former_name} was removed.")


def _check_writable(channel: Channel) -> None:
    _check_in_use(channel)
    if channel.read_only:
        raise InputError(f"{channel.name} is set by {Origin(channel.origin).label}. Change it there, and restart.")


def reused_or_new(name: str, kind: str, endpoint: Destination, origin: Origin, leaving: Sequence[int] = ()) -> Channel:
    """A new channel, or the one that led to the same receiver: a late resolution must not follow a new message."""
    wanted = Destination(endpoint.url.strip(), endpoint.secret.strip())
    earlier = Channel.with_removed.filter(Q(pk__in=leaving) | Q(removed_at__isnull=False), kind=kind)
    for channel in earlier:
        if unseal(channel.sealed) == wanted:
            earlier.filter(pk=channel.pk).update(name=name, origin=origin, former_name="", removed_at=None)
            return Channel.objects.get(pk=channel.pk)
    return Channel(name=name, origin=origin)


def store_channel(channel: Channel, kind: str, endpoint: Destination, takes: str) -> Channel:
    if kind not in TRANSPORTS:
        raise InputError(f"A channel's kind is one of {', '.join(TRANSPORTS)}.")
    if takes and takes not in Channel.Takes:
        raise InputError(f"A channel takes one of {', '.join(Channel.Takes.values)}.")
    endpoint = Destination(endpoint.url.strip(), endpoint.secret.strip())
    TRANSPORTS[kind].check(endpoint)
    changed = (channel.kind, unseal(channel.sealed)) != (kind, endpoint)
    channel.kind, channel.takes = kind, takes or TRANSPORTS[kind].takes_by_default
    channel.sealed = seal(endpoint) if changed else channel.sealed
    channel.save(update_fields=["kind", "takes", "origin", "sealed"] if channel.pk else None)
    if changed:
        Channel.objects.filter(pk=channel.pk).update(failures=0, last_sent_at=None)
        _resume(channel)
    return channel


def _resume(channel: Channel) -> None:
    """Retries refused deliveries, unless a later message about the same alert has replaced them."""
    Channel.objects.filter(pk=channel.pk).update(disabled=False, paused_until=None)
    channel.refresh_from_db()
    later = channel.deliveries.filter(thread=OuterRef("thread"), pk__gt=OuterRef("pk"))
    refused = channel.deliveries.filter(~Exists(later), state=Delivery.State.FAILED, alert__isnull=False)
    refused.update(state=Delivery.State.WAITING)
    channel.deliveries.filter(state=Delivery.State.WAITING).update(due_at=timezone.now())


def refused_channels() -> list[str]:
    """The channels whose address is not allowed. It resolves their names, and connects to nothing."""
    urls = {channel.name: (unseal(channel.sealed) or Destination()).url for channel in Channel.objects.all()}
    with ThreadPoolExecutor(10) as pool:
        refusals = pool.map(lambda url: url and is_refused(url, settings.ALERT_ALLOW), urls.values())
        return [name for name, refused in zip(urls, refusals, strict=True) if refused]
