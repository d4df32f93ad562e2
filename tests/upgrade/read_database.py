"""Migrates the database that the environment names, and reads all of it. It fails on anything that is lost."""

import json
import zlib
from functools import cached_property

import msgspec
from django.apps import apps
from django.test import Client

from dashboard.cli.store import open_store
from decisions.sources.live import frame_from_snapshot


def check_kept(stored, decoded, where):
    """Decoding skips a field that was renamed or removed, so compare with what was stored."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert key in decoded, f"{where}.{key} is lost"
            check_kept(value, decoded[key], f"{where}.{key}")
    elif isinstance(stored, list) and any(isinstance(item, dict | list) for item in stored):
        for value, item in zip(stored, decoded, strict=True):
            check_kept(value, item, where)
    elif isinstance(stored, list):
        # It may be a set.
        assert sorted(stored, key=str) == sorted(decoded, key=str), f"{where} changed"
    else:
        assert stored == decoded, f"{where} changed"


def check_json(stored, struct):
    check_kept(json.loads(stored), json.loads(msgspec.json.encode(struct)), type(struct).__name__)


def as_stored(row, struct):
    """A risk that was accepted on the page or in the file has that in columns of its own."""
    if getattr(row, "accepted_in", "") in ("page", "configuration"):
        assert (struct.accepted.source, struct.accepted.reason) == (row.accepted_in, row.reason)
        return msgspec.structs.replace(struct, accepted=None)
    return struct


def read_everything():
    from decisions.alerts.sealing import unseal
    from decisions.models import Channel, Checkpoint, Cluster
    from decisions.models.text import expanded

    pages = {"/", "/alerts/", "/reports/", "/metrics", "/api/v1/clusters/"}
    for model in apps.get_app_config("decisions").get_models():
        cached = [name for name, member in vars(model).items() if isinstance(member, cached_property)]
        decoded = cached if hasattr(model, "detail") else []
        rows = list(model._base_manager.all())
        for row in rows:
            for name in decoded:
                check_json(expanded(row.detail), as_stored(row, getattr(row, name)))
        pages.update(row.get_absolute_url() for row in rows[:1] if hasattr(row, "get_absolute_url"))
    for name in Cluster.objects.values_list("name", flat=True):
        pages.update(f"/clusters/{name}/{page}" for page in ("", "nodes/", "risks/"))
    assert Checkpoint.objects.exists()
    for checkpoint in Checkpoint.objects.all():
        check_json(zlib.decompress(checkpoint.packed_memory), checkpoint.memory)
        assert frame_from_snapshot(bytes(checkpoint.snapshot)).cluster.pods
    assert all(unseal(channel.sealed) for channel in Channel.objects.all())
    for page in pages:
        assert Client(SERVER_NAME="localhost").get(page, follow=True).status_code == 200, page


if __name__ == "__main__":
    with open_store():
        read_everything()
