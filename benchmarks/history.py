"""Fills a database with a busy cluster's history, for the pages' benchmark. Django must be set up first.

Each day has 3,333 decisions of two pods each, 500 scale-ups and scale-downs, 30 changes of size in each group, and a
change in each zone every five minutes. The present is the same whatever the length of the history.
"""

import json
import random
from datetime import datetime, timedelta
from itertools import pairwise

from django.db import connection, transaction

from decisions import models
from decisions.diagnosis.analysis import GroupFit
from decisions.diagnosis.codes import Cause
from decisions.models.fields import MicrosField, UidField
from decisions.models.text import compressed, to_json
from decisions.services.record.peaks import GROUP_PEAKS, ZONE_PEAKS
from tests import factories

ZONES = ("eu-west-1a", "eu-west-1b", "eu-west-1c")
WORKLOADS, NODES, STUCK = 500, 1000, 20
CAUSES = (*[Cause.SCALE_UP_IN_PROGRESS] * 7, Cause.MAX_SIZE_REACHED, Cause.DAEMONSET_OVERHEAD, Cause.CLOUD_CAPACITY)
STAYS = (*[Cause.UTILIZATION_HIGH] * 7, Cause.POD_LOCAL_STORAGE, Cause.POD_KUBE_SYSTEM, Cause.MIN_SIZE_REACHED)


def stored(field, value):
    if isinstance(field, MicrosField | UidField):
        return field.get_db_prep_value(value, connection)
    if isinstance(value, datetime):
        return str(value).removesuffix("+00:00")
    return json.dumps(value) if isinstance(value, list | dict) else value


def peaks(series, sizes):
    merged = []
    for size in sizes:
        last = merged[-1] if merged else None
        if last and last["end"] and size["start"] - last["start"] < series.settle:
            last |= {name: max(last[name], size[name]) for name in series.drifting} | {"end": size["end"]}
        else:
            merged.append(dict(size))
    return merged


class History:
    def __init__(self, now, days, groups=100):
        self.now, self.days, self.random = now, days, random.Random(1)
        self.start = now - timedelta(days=days)
        self.cluster = models.Cluster.objects.create(name="prod", first_observed_at=self.start, observed_at=now)
        self.groups = self.insert(models.NodeGroup, (self.group(number) for number in range(groups)))

    def insert(self, model, rows):
        """Into an empty table, by plain SQL: the ORM would take minutes. Gives the rows back with their ids."""
        rows = [row | {"id": number, "cluster_id": self.cluster.pk} for number, row in enumerate(rows, start=1)]
        fields = [field for field in model._meta.concrete_fields if not field.generated]
        defaults = {field: field.get_default() for field in fields}
        columns = ", ".join(connection.ops.quote_name(field.column) for field in fields)
        values = [
            [stored(field, row.get(field.column, default)) for field, default in defaults.items()] for row in rows
        ]
        with connection.cursor() as cursor:
            marks = ", ".join(["%s"] * len(fields))
            cursor.executemany(f"INSERT INTO {model._meta.db_table} ({columns}) VALUES ({marks})", values)
        return rows

    def times(self, a_day):
        length = self.now - self.start
        return sorted(self.start + length * self.random.random() for _ in range(round(a_day * self.days)))

    def intervals(self, a_day):
        return pairwise([self.start, *self.times(a_day), None])

    def group(self, number):
        name, zones = f"pool{number // 3}-{'abc'[number % 3]}", [ZONES[number % 3]]
        return {"name": name, "zones": zones, "instance_type": "m5.xlarge", "detail": to_json(factories.group(name))}

    @transaction.atomic
    def fill(self):
        outage = self.now - timedelta(hours=4)
        intervals = ((self.start, outage, False), (outage + timedelta(minutes=20), self.now, True))
        self.insert(
            models.Coverage, ({"source": "cluster", "start": a, "end": b, "ongoing": on} for a, b, on in intervals)
        )
        state = {"start": self.start, "state": "running", "version": "1.30.5", "last_loop": self.now}
        self.insert(models.AutoscalerState, [state | {"summary": "The autoscaler is running."}])
        change = {
            "kind": "version",
            "subject": "autoscaler",
            "summary": "The autoscaler changed from 1.30.4 to 1.30.5.",
        }
        self.insert(models.Change, (change | {"at": at} for at in self.times(5)))
        sizes = self.insert(models.GroupSize, (size for group in self.groups for size in self.sizes(group)))
        self.insert(models.GroupPeak, peaks(GROUP_PEAKS, sizes))
        self.verdicts()
        self.scale_events()
        self.nodes()
        self.zones()

    def sizes(self, group):
        target = 10
        for start, end in self.intervals(30):
            before, target = target, min(20, max(1, target + self.random.randint(-2, 2)))
            ready = min(before, target)
            figures = {"target": target, "ready": ready, "registered": ready, "upcoming": target - ready}
            states = {"backoff": self.random.random() < 0.02, "healthy": self.random.random() > 0.005}
            states["trouble"] = int(states["backoff"] or not states["healthy"])
            limits = {"min": 1, "max": 20, "pending": 3 * (target - ready)}
            yield {"group_id": group["id"], "start": start, "end": end} | figures | states | limits

    def verdicts(self):
        failures = factories.workload().groups[0].failures
        grid = [
            GroupFit(name=group["name"], fits=not n % 2, failures=failures[: n % 2])
            for n, group in enumerate(self.groups)
        ]
        # Only the newest and the oldest are opened. The rest are smaller than life, to keep the file small.
        small, large = (compressed(to_json(factories.workload(groups=groups))) for groups in (grid[:3], grid))
        starts = self.times(100_000 / 30)
        rows = []
        for number, start in enumerate(starts):
            is_open = number >= len(starts) - STUCK
            rows.append(
                {"namespace": "shop", "kind": "Deployment", "name": f"app-{number % WORKLOADS}", "pods": 2}
                | {"cause": self.random.choice(CAUSES[-4:] if is_open else CAUSES), "certainty": "confirmed"}
                | {"summary": factories.workload().summary, "detail": large if is_open or not number else small}
                | {"start": start, "since": start, "end": None if is_open else start + timedelta(seconds=90)}
                | {"peak_pods": 2, "outcome": "" if is_open else "scheduled"}
            )
        decisions = self.insert(models.Decision, rows)
        held = [{"decision_id": row["id"], "start": row["start"], "end": row["end"]} for row in decisions]
        self.insert(models.PodCount, (row | {"pods": 2} for row in held))
        pods = (
            row
            | {"namespace": "shop", "name": f"{decision['name']}-{decision['id']:x}{n}", "outcome": decision["outcome"]}
            for row, decision in zip(held, decisions, strict=True)
            for n in range(2)
        )
        self.insert(models.PodWait, (pod | {"recorded_at": pod["start"]} for pod in pods))
        finding = factories.finding()
        row = {"cause": finding.cause, "certainty": "likely", "subject": "pool0", "summary": finding.summary}
        row["detail"] = to_json(finding)
        self.insert(models.FindingRecord, (row | {"start": a, "end": b} for a, b in self.intervals(30)))

    def scale_events(self):
        plans = [(at, self.random.choice(self.groups), self.random.randint(1, 4)) for at in self.times(500)]
        rows = (
            {"key": str(n), "burst": str(n), "at": at, "requested": nodes, "rerun": nodes, "needed": nodes}
            | {
                "outcome": "ready",
                "finished_at": at + timedelta(seconds=80),
                "workloads": [f"shop/app-{n % WORKLOADS}"],
            }
            | {"detail": to_json(factories.scale_up(str(n), at, {group["name"]: nodes}))}
            for n, (at, group, nodes) in enumerate(plans)
        )
        events = zip(self.insert(models.ScaleUpEvent, rows), plans, strict=True)
        shares = (
            {"event_id": event["id"], "group_id": group["id"], "at": at, "nodes": nodes}
            for event, (at, group, nodes) in events
        )
        self.insert(models.ScaleUpShare, shares)
        downs = (
            {"key": str(n), "at": at, "node": f"node-{NODES + n}", "group_id": self.random.choice(self.groups)["id"]}
            for n, at in enumerate(self.times(500))
        )
        self.insert(models.ScaleDownEvent, (row | {"summary": "It was empty."} for row in downs))

    def nodes(self):
        lives = [(self.start, None)] * NODES + [(end - timedelta(hours=3), end) for end in self.times(500)]
        rows = (
            {"name": f"node-{n}", "group_id": n % len(self.groups) + 1, "zone": ZONES[n % 3]}
            | {"start": start, "end": end, "cpu": 4000, "memory": 2**34}
            for n, (start, end) in enumerate(lives)
        )
        stays = (
            {
                "node_id": node["id"],
                "start": node["start"],
                "end": node["end"],
                "cause": self.random.choice(STAYS),
                "ready": True,
            }
            | {"idle_cpu": self.random.randrange(3000), "idle_memory": 2**32, "summary": factories.node().summary}
            for node in self.insert(models.NodeLife, rows)
        )
        self.insert(models.NodeStay, stays)
        totals = (
            {"cause": cause, "start": start, "end": end, "nodes": 100, "idle_cpu": 150_000, "idle_memory": 2**39}
            for cause in STAYS[-4:]
            for start, end in self.intervals(288)
        )
        self.insert(models.BlockerTotal, totals)

    def zones(self):
        sizes = (
            {"name": zone, "start": start, "end": end, "nodes": self.random.randint(320, 345), "pending_pods": 0}
            | {"cpu": 1_330_000, "memory": 2**42, "requested_cpu": 900_000, "requested_memory": 2**41}
            for zone in ZONES
            for start, end in self.intervals(288)
        )
        self.insert(models.ZonePeak, peaks(ZONE_PEAKS, self.insert(models.ZoneSize, sizes)))
        spreads = (
            {"namespace": "shop", "kind": "Deployment", "name": f"app-{number}", "start": start, "end": end}
            | {"pods": (pods := {zone: self.random.randint(0, 6) for zone in ZONES}), "max_skew": number % 5 or None}
            | {"skew": max(pods.values()) - min(pods.values())}
            for number in range(WORKLOADS)
            for start, end in self.intervals(4)
        )
        self.insert(models.WorkloadSpread, spreads)
