"""A small cluster's history with one of everything, and the pages that show it."""

import html
import json
import re

from decisions.diagnosis.analysis import ExpansionOption, FilterFailure, GroupFit, LeftOut, LogLine, Room, Share
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.risks import AllAtMaximum, Headroom, RiskCode, ZonalPods
from decisions.diagnosis.verdict import Evidence, Fix
from decisions.services.acceptances import accept_risk
from decisions.services.record import record
from tests import factories as make
from tests.factories import at

MARKUP = '<img src=x id=markup><a href="/away">%{y}</a>&amp;'
LISTS = (
    "",
    "decisions/",
    "findings/",
    "risks/",
    "groups/",
    "scale-ups/",
    "scale-downs/",
    "zones/",
    "nodes/",
    "what-if/",
)


def record_history(cluster, size=1, name=""):
    """Ten collections, from `at(0)` to `at(135)`, with `size` of each thing. `name` is part of every name and text."""
    for step in range(10):
        record(cluster, moment(step, size, name))
    _risks(cluster, size, name)
    return cluster


def _risks(cluster, size, name):
    numbers = range(size)
    fixes = [Fix(summary=f"Raise the maximum.{name}", verified=True, command=f"kubectl get hpa{name}")]
    kinds = [(f"shop/{workload}-{number}{name}") for number in numbers for workload in ("web", "ledger")]
    make.checked(
        cluster,
        *(make.risk(subject, root=f"general-1{name}", fixes=fixes) for subject in kinds),
        when=at(100),
        headroom=[Headroom(name=f"general-{number + 1}{name}", nodes=4, max=10, more_nodes=6) for number in numbers],
        all_at_maximum=AllAtMaximum(workloads=1, pods=22, cpu=22000, memory=0, summary=f"They need 11 nodes.{name}"),
        zonal=[
            ZonalPods(subject=f"shop/db-{number}{name}", kind="StatefulSet", pods={f"a{name}": 1}) for number in numbers
        ],
        notes=[f"Jobs are left out.{name}"],
    )
    accept_risk(cluster, RiskCode.HPA_EXCEEDS_CAPACITY, "shop/ledger*", f"It never scales.{name}", f"ana{name}")
    accept_risk(cluster, RiskCode.ZONE_LOSS, "shop/gone", f"It is a test.{name}")


def moment(step, size=1, name=""):
    groups, now = [f"general-{number}{name}" for number in range(1, size + 1)], at(15 * step)
    ups = [_scale_up(group, groups, name) for group in groups]
    return make.analysis(
        now,
        autoscaler=make.autoscaler(flags={"items": name, "v": str(4 + step // 5)}, summary=f"It is running.{name}"),
        workloads=[_workload(f"encoder-{number}{name}", step, groups, name) for number in range(size)],
        groups=[make.group(group, 2 + 2 * (step >= 3), backoff=step == 6, zones=[f"zone-a{name}"]) for group in groups],
        scale_ups=ups if step >= 3 else [],
        scale_downs=[make.scale_down(f"old-{group}", at(100), group=group) for group in groups if step >= 7],
        findings=[make.finding(subject=group, summary=f"Zone a has 6 nodes and b has 1.{name}") for group in groups],
        nodes=[
            make.node(f"node-{group}", Cause.POD_LOCAL_STORAGE, group=group, pod=f"shop/cache{name}", fix=f"Go.{name}")
            for group in groups
        ],
        blockers=[make.blocker(nodes=size)],
        zones=[make.zone(f"zone-{number}{name}", 2 + step // 3, pending_pods=1) for number in range(size + 1)],
        workload_zones=[
            make.workload_zones(f"web-{number}{name}", {f"zone-0{name}": 3, f"zone-1{name}": 1}, max_skew=1)
            for number in range(size)
        ],
        gaps=[f"No log {number}: run `kubectl logs`.{name}" for number in range(size)],
    )


def _workload(workload, step, groups, name):
    fits = [
        GroupFit(name=group, fits=False, said=name, failures=(FilterFailure(plugin="NodeAffinity", detail=group),))
        for group in groups
    ]
    daemonsets = (Share(name=f"kube-system/logs{name}", amount=1100),)
    return make.workload(
        workload,
        Cause.TOO_NEW if step < 2 else Cause.DAEMONSET_OVERHEAD,
        pods=len(groups) + step // 5,
        summary=f"It asks for 3000m CPU; a new node has 2820m left.{name}",
        groups=fits,
        nearest_group=groups[0],
        room=[Room(resource="cpu", capacity=4000, reserved=80, daemonsets=daemonsets, free=2820, requested=3000)],
        fixes=[Fix(summary=f"Ask for `less{name}`.", verified=True, nodes=1, command=f"kubectl get pods{name}")],
        evidence=[Evidence(source="event", text=f"No scale-up.{name}")],
        log=[LogLine(text=f"A line.{name}", about=True)],
    )


def _scale_up(group, groups, name):
    return make.scale_up(
        f"up-{group}",
        at(45),
        {group: 2},
        needed=1,
        burst="burst",
        before={group: 2},
        workloads=[f"shop/encoder-0{name}"],
        options=[ExpansionOption(group=one, nodes=2, pods=2, waste=0.25, chosen=one == group) for one in groups],
        left_out=[LeftOut(group=f"other{name}", reason=f"Its labels differ.{name}")],
        outcome="ready",
        finished_at=at(90),
    )


def paths(cluster):
    """Every page that can show this cluster."""
    kinds = (cluster.decisions, cluster.findings, cluster.groups, cluster.scale_ups, cluster.scale_downs)
    records = [cluster.decisions.earliest("pk"), *(kind.latest("pk") for kind in kinds)]
    lists = [cluster.get_absolute_url() + page for page in LISTS]
    return ["/", *lists, *(record.get_absolute_url() for record in records), "/search/?q=e"]


def pages_of(cluster):
    """Its lists, and the first few records of each kind that it has."""
    kinds = (cluster.decisions, cluster.findings, cluster.groups, cluster.scale_ups, cluster.scale_downs)
    records = [row.get_absolute_url() for kind in kinds for row in kind.order_by("-pk")[:3]]
    return [*(cluster.get_absolute_url() + page for page in LISTS), *records]


def words(response):
    """What the page's main part shows."""
    main = response.content.decode().partition("<main")[2].partition(">")[2]
    main = re.sub(r"<script.*?</script>|<p [^>]* hidden>.*?</p>", "", main, flags=re.DOTALL)
    main = re.sub(r"</?(a|b|code|strong|time)\b[^>]*>", "", main)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", main)).split())


def chart(response):
    """The page's traces, by name."""
    figure = json.loads(re.search(r'<script type="application/json">(.*?)</script>', response.content.decode())[1])
    return {trace["name"]: trace for trace in figure["data"]}
