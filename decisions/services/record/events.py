"""Records scale-ups and scale-downs, once each, however many frames mention them."""

from collections.abc import Sequence

from msgspec import to_builtins
from msgspec.structs import asdict, replace

from decisions.diagnosis.analysis import ScaleDown, ScaleUp
from decisions.models import ScaleDownEvent, ScaleUpEvent, ScaleUpShare
from decisions.models.base import Event
from decisions.models.text import to_json
from decisions.services.record.groups import GroupIds
from decisions.services.record.recording import Recording
from decisions.services.record.rows import Row, as_name, batches, fields_of, fit, revision

_COUNTS = ("requested", "rerun", "needed", "burst_requested", "burst_needed")


def record_scale_ups(recording: Recording, scale_ups: Sequence[ScaleUp], groups: GroupIds) -> None:
    by_key = {as_name(scale_up.id): scale_up for scale_up in scale_ups}
    events = recording.cluster.scale_ups.with_detail()
    stored = {event.key: event for keys in batches(list(by_key)) for event in events.filter(key__in=keys)}
    for key, scale_up in by_key.items():
        event = stored.get(key)
        if event is None:
            _save_scale_up(
                recording, ScaleUpEvent(cluster=recording.cluster, key=key, at=recording.at), scale_up, groups
            )
        elif to_json(merged := _keep_what_is_known(event.scale_up, scale_up)) != event.detail:
            event.shares.all().delete()
            _save_scale_up(recording, event, merged, groups)


def _keep_what_is_known(old: ScaleUp, new: ScaleUp) -> ScaleUp:
    """After a lost Memory, a scale-up is read again from less evidence."""
    kept = {name: getattr(old, name) for name, value in asdict(new).items() if value in (None, "", (), {})}
    if old.outcome not in ("unknown", "in-progress") and new.outcome in ("unknown", "in-progress"):
        kept |= {"outcome": old.outcome, "summary": old.summary}
    return replace(new, **kept)


def _set_columns(recording: Recording, event: Event, row: Row) -> None:
    row = fit(type(event), row)
    if event.pk is None:
        event.recorded_at = recording.at
    elif kept := revision(type(event), fields_of(event, "revisions", *event.revised), row, recording.at):
        row |= kept | {"revised_at": recording.at}
    for name, value in row.items():
        setattr(event, name, value)


def _save_scale_up(recording: Recording, event: ScaleUpEvent, scale_up: ScaleUp, groups: GroupIds) -> None:
    row = fields_of(scale_up, *_COUNTS, "burst", "outcome", "finished_at", "workloads", "summary")
    _set_columns(recording, event, row | {"launched": to_builtins(scale_up.launches) or None})
    event.at, event.detail = scale_up.at or event.at, to_json(scale_up)
    event.save()
    ScaleUpShare.objects.bulk_create(
        ScaleUpShare(
            event=event,
            group_id=groups.find_or_add(name),
            at=event.at,
            **fit(ScaleUpShare, {"nodes": nodes, "before": scale_up.before.get(name)}),
        )
        for name, nodes in scale_up.plan.items()
    )


def record_scale_downs(recording: Recording, scale_downs: Sequence[ScaleDown], groups: GroupIds) -> None:
    by_key = {as_name(scale_down.id): scale_down for scale_down in scale_downs}
    events = recording.cluster.scale_downs.with_detail()
    stored = {event.key: event for keys in batches(list(by_key)) for event in events.filter(key__in=keys)}
    for key, scale_down in by_key.items():
        event = stored.get(key) or ScaleDownEvent(cluster=recording.cluster, key=key, at=recording.at)
        if (detail := to_json(scale_down)) == event.detail:
            continue
        _set_columns(recording, event, fields_of(scale_down, "node", "summary", "reason"))
        event.at, event.detail = scale_down.at or event.at, detail
        event.group_id = groups.find(scale_down.group) or event.group_id or _last_group_of(recording, event.node)
        event.save()


def _last_group_of(recording: Recording, node: str) -> int | None:
    return recording.cluster.nodes.filter(name=node).order_by("-pk").values_list("group_id", flat=True).first()
