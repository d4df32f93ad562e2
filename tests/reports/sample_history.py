"""Two hours in one cluster, small enough to work out by hand. Times are minutes from START.

Collected every 10 minutes from -10 to 40 and from 100 to 120, so half of 0 to 120 was observed.

0    a DaemonSet's requests rise
8    two pods of shop/encoder become pending: stuck at 10, a node on its way at 20, scheduled at 24 and 26
19   general-1 goes from 2 to its maximum of 10, where 2 more were needed: 10 nodes at 30, 7 at 40, 4 at 110
35   a pod of shop/web becomes pending: stuck at 40 and at 100, deleted by 110, while the zones are out of balance
95   a scale-up of gpu fails
"""

from decisions.diagnosis.codes import Cause
from decisions.services.record import record
from tests import factories as f

PRICES = {"m5.xlarge": 0.2}
_SIZES = {
    -10: (2, 2),
    0: (2, 2),
    10: (2, 2),
    20: (10, 2),
    30: (10, 10),
    40: (7, 7),
    100: (7, 7),
    110: (4, 4),
    120: (4, 4),
}


def minute(number):
    return f.at(minutes=number)


def record_history(name="prod", **fields):
    cluster = f.cluster(name, interval=600, **fields)
    for now, (target, nodes) in _SIZES.items():
        analysis = f.analysis(
            minute(now),
            workloads=_workloads(now),
            groups=[f.group(size=nodes, target=target), f.group("gpu", 0, max=None, instance_type="p3.2xlarge")],
            scale_ups=_scale_ups(now),
            scale_downs=[f.scale_down(f"node-{n}", minute(38)) for n in (7, 8, 9)] * (now == 40),
            findings=[f.finding()] * (now in (40, 100)),
            nodes=[f.node("node-2", Cause.POD_LOCAL_STORAGE, idle_cpu=3000)],
            blockers=[f.blocker(), f.blocker(Cause.UTILIZATION_HIGH)],
            zones=[f.zone(nodes=3), f.zone("us-west-2b", 1 if now < 110 else 7)],
            daemonsets=[f.daemonset(cpu=100 if now < 0 else 1100)],
            gaps=["No cloud access: install the `aws` extra."] * (now == 20),
        )
        bound = [f.pod("encoder-0", "node-3", minute(24)), f.pod("encoder-1", "node-4", minute(26))]
        record(cluster, analysis, f.frame(minute(now), bound * (now >= 30)))
    return cluster


def _workloads(now):
    if now in (10, 20):
        cause = Cause.DAEMONSET_OVERHEAD if now == 10 else Cause.SCALE_UP_IN_PROGRESS
        return [f.workload(cause=cause, pods=2, since=minute(8))]
    return [f.workload("web", Cause.UNTOLERATED_TAINT, since=minute(35), nearest_group="gpu")] * (now in (40, 100))


def _scale_ups(now):
    done = {"outcome": "ready", "finished_at": minute(23)} if now >= 30 else {}
    big = f.scale_up("big", minute(19), {"general-1": 8}, before={"general-1": 2}, needed=2, burst_needed=2, **done)
    failed = f.scale_up("gpu", minute(95), {"gpu": 1}, workloads=["ml/train"], outcome="failed")
    return [big] * (now >= 20) + [failed] * (now >= 100)
