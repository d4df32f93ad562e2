"""HPAs, ScaledObjects and LimitRanges, which only risks and what-if need."""

from datetime import UTC, datetime, timedelta

from decisions.diagnosis.analyse import analyse
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from decisions.diagnosis.risks import RiskCode, find_risks
from decisions.sources.capture.write import write_frame
from decisions.sources.files import read_frames
from decisions.sources.kubernetes.kinds import KINDS
from decisions.sources.live import frame_from_snapshot
from tests.live.processes import wait_until
from tests.live.sources.helpers import Watcher, account, manifest
from tests.live.store.test_risks import hpa, stage


def test_many_hpas_are_listed_now_and_then_and_their_status_rewrites_nothing(admin, proxy, proxied):
    made = [admin.apply(hpa(f"web-{number}")) for number in range(21)]
    admin.apply(
        manifest("LimitRange", "sizes", "shop", spec={"limits": [{"type": "Container", "default": {"cpu": 1}}]})
    )
    first = proxied.collect().frame
    assert (len(first.cluster.scalers), len(first.cluster.limit_ranges)) == (21, 1)
    assert not any(gap.for_forecasts for gap in first.gaps)

    admin.patch(made[0], {"spec": {"maxReplicas": 7}})
    proxy.requests.clear()
    assert len(proxied.collect().frame.cluster.scalers) == 21
    assert not [path for _, path in proxy.requests if "horizontalpodautoscalers" in path or "keda" in path]

    proxied.collect(datetime.now(UTC) + timedelta(minutes=4))
    stored = frame_from_snapshot(proxied.snapshot, proxied.cursors).cluster
    assert stored.scalers["shop", "Deployment", "web-0"].most == 7
    admin.patch(made[1], {"status": {"currentReplicas": 3, "desiredReplicas": 4}}, "/status")
    later = proxied.collect(datetime.now(UTC) + timedelta(minutes=8)).frame.cluster
    assert later.scalers == stored.scalers


def test_scaled_objects_are_read_once_keda_is_installed(admin, watcher):
    assert not any(gap.for_forecasts for gap in watcher.collect().frame.gaps)
    anything = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1alpha1", "served": True, "storage": True, "schema": anything}
    names = {"kind": "ScaledObject", "plural": "scaledobjects"}
    spec = {"group": "keda.sh", "scope": "Namespaced", "names": names, "versions": [version]}
    admin.apply(
        manifest("CustomResourceDefinition", "scaledobjects.keda.sh", None, "apiextensions.k8s.io/v1", spec=spec)
    )
    wait_until(lambda: b"scaledobjects" in admin.send("GET", "/apis/keda.sh/v1alpha1").data, "discovery")
    spec = {"scaleTargetRef": {"name": "worker"}, "maxReplicaCount": 30}
    admin.apply(manifest("ScaledObject", "worker", "shop", "keda.sh/v1alpha1", spec=spec))
    [scaler] = watcher.collect(datetime.now(UTC) + timedelta(minutes=11)).frame.cluster.scalers.values()
    assert (scaler.kind, scaler.target, scaler.most) == ("ScaledObject", ("shop", "Deployment", "worker"), 30)


def test_under_the_earlier_role_only_the_risks_have_a_gap(control_plane, kube, tmp_path):
    stage(kube)
    rules = [
        {"apiGroups": [kind.group], "resources": [kind.resource], "verbs": ["list", "watch"]}
        for kind in KINDS
        if not kind.for_forecasts
    ]
    watcher = Watcher(account(control_plane, rules))
    watcher.collect()
    live = watcher.collect().frame
    write_frame(tmp_path, live)
    for frame in (live, frame_from_snapshot(watcher.snapshot, watcher.cursors), *read_frames([tmp_path])):
        report, (analysis, _) = find_risks(frame, Memory(), Options()), analyse(frame, Memory(), Options())
        assert RiskCode.HPA_EXCEEDS_CAPACITY in report.unchecked
        for resource in ("horizontalpodautoscalers", "limitranges"):
            assert f"Grant list and watch on {resource}" in " ".join(report.gaps)
            assert resource not in " ".join(analysis.gaps)
        assert "scaledobjects" not in " ".join(report.gaps)

    kube.create_deployment("keda-operator", namespace="shop", replicas=0)
    assert any("scaledobjects.keda.sh" in gap.text for gap in watcher.collect().frame.gaps if gap.for_forecasts)
