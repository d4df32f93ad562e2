"""Each fault loses nothing and doubles nothing, or shows as a gap. The `proxy` fixture checks that all is GET."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from decisions.diagnosis.frame import Source
from decisions.sources.kubernetes import mirror
from decisions.sources.live import UnreadableClusterError, frame_from_snapshot
from tests.live.admin import deployment
from tests.live.sources.helpers import Watcher, account, gaps, pod, pod_names
from tests.live.sources.servers import Answer, refusal

PLUGIN = """#!/bin/sh
cd "$(dirname "$0")"
printf '{"status": {"token": "%s"}}' "$(cat next)"
mv then next || true
"""


def messages(collection):
    return [record.message for record in collection.frame.log]


def test_the_api_server_restarts(control_plane, admin, watcher):
    gone = admin.apply(pod("gone"))
    watcher.collect()
    admin.delete(gone)
    admin.apply(pod("before"))
    control_plane.api_server.kill()
    with pytest.raises(UnreadableClusterError, match=r"Cannot read the cluster 'live' \(no connection"):
        watcher.collect()

    # Its new watch cache begins after our versions, so it answers with a real 410.
    control_plane.api_server.start()
    admin.apply(pod("after"))
    collection = watcher.collect()

    assert pod_names(collection) == ["after", "before"]
    assert Source.CLUSTER in collection.seen


def test_an_expired_token_is_read_again_and_a_wrong_one_is_named(control_plane, admin, kubeconfig, tmp_path):
    config = json.loads(kubeconfig.read_text())
    plugin = tmp_path / "plugin"
    plugin.write_text(PLUGIN)
    plugin.chmod(0o700)
    config["users"][0]["user"] = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin"}}
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    watcher = Watcher(tmp_path / "kubeconfig")

    (tmp_path / "next").write_text("expired-token")
    with pytest.raises(UnreadableClusterError, match=r"HTTP 401.*log in again") as raised:
        watcher.collect()
    assert "expired-token" not in str(raised.value)

    (tmp_path / "then").write_text(control_plane.reader_token)
    assert Source.CLUSTER in watcher.collect().seen


def test_each_missing_permission_is_a_gap_with_its_fix(control_plane, admin, autoscaler):
    autoscaler.start("ca-1")
    watcher = Watcher(account(control_plane, [{"apiGroups": [""], "resources": ["pods", "nodes"], "verbs": ["list"]}]))
    watcher.collect()
    admin.apply(pod("found-without-watching"))

    collection = watcher.collect()

    assert "found-without-watching" in pod_names(collection)
    assert collection.frame.cluster.listed == {"Pod", "Node"}
    assert collection.seen == {Source.CLUSTER}
    assert collection.frame.log is None
    texts = " ".join(gap.text for gap in collection.frame.gaps)
    for grant in ("list and watch on events", "list and watch on daemonsets.apps", "get on pods/log in kube-system"):
        assert f"Grant {grant}" in texts
    assert "Grant get on the ConfigMap kube-system/cluster-autoscaler-status" in texts
    assert "Grant get on the Lease kube-system/cluster-autoscaler" in texts


def test_no_permission_for_pods_or_nodes_is_an_error(control_plane):
    kubeconfig = account(control_plane, [{"apiGroups": [""], "resources": ["events"], "verbs": ["list"]}])
    with pytest.raises(UnreadableClusterError, match=r"HTTP 403.*deploy/rbac\.yaml"):
        Watcher(kubeconfig).collect()


def test_a_410_in_a_watch_or_between_pages_starts_a_new_listing(admin, proxy, proxied, monkeypatch):
    monkeypatch.setattr(mirror, "PAGE_SIZE", 1)
    gone = admin.apply(pod("gone"))
    proxied.collect()
    admin.delete(gone)
    admin.apply([pod("a"), pod("b")])
    expired = Answer(body=b'{"type":"ERROR","object":{"kind":"Status","code":410,"message":"too old"}}\n')
    faults = {"/pods?watch": expired, "/pods?limit=1&continue": refusal(410)}
    proxy.fault = lambda path: next((faults.pop(key) for key in list(faults) if key in path), None)

    assert pod_names(proxied.collect()) == ["a", "b"]
    assert not faults


def test_a_watch_that_is_cut_short_does_not_pass_for_no_change(admin, proxy, proxied):
    proxied.collect()
    admin.apply(pod("new"))
    proxy.fault = lambda path: Answer() if "watch=" in path else None
    assert pod_names(proxied.collect()) == ["new"]


def test_429_is_obeyed(admin, proxy, proxied):
    answers = [refusal(429, Retry_After="1")]
    proxy.fault = lambda path: answers.pop() if answers else None
    started = time.monotonic()
    assert Source.CLUSTER in proxied.collect().seen
    assert time.monotonic() - started >= 1

    proxy.fault = lambda path: refusal(429, Retry_After="120")
    proxy.requests.clear()
    for _ in range(2):
        with pytest.raises(UnreadableClusterError, match="overloaded"):
            proxied.collect()
    assert len(proxy.requests) == 1


def test_a_kind_that_hangs_is_neither_fresh_nor_empty_and_catches_up(admin, proxy, proxied):
    proxied.change(timeout=3)
    admin.apply(deployment("old"))
    proxied.collect()
    admin.apply(deployment("new"))

    proxy.fault = lambda path: proxy.hang() if "/deployments" in path else None
    blind = proxied.collect()
    assert "Deployment" not in blind.frame.cluster.listed | frame_from_snapshot(proxied.snapshot).cluster.listed
    assert "deployments could not be read (no answer in time)" in gaps(blind, Source.CLUSTER)[0]
    assert Source.CLUSTER in blind.seen

    proxy.fault = lambda path: None
    proxy.requests.clear()
    mended = proxied.collect(new_process=True)
    assert [name for _, _, name in mended.frame.cluster.controllers] == ["new", "old"]
    assert proxy.paths("limit=") == []


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda proxy, path: proxy.hang(), "no answer in time"),
        (lambda proxy, path: refusal(500, "etcd is down") if "/pods" in path else None, "HTTP 500: etcd is down"),
        (lambda proxy, path: Answer(body=b"<html>Log in</html>"), "not what Kubernetes sends"),
    ],
)
def test_without_pods_there_is_no_frame(proxy, proxied, fault, message):
    proxied.change(timeout=2)
    proxy.fault = lambda path: fault(proxy, path)
    with pytest.raises(UnreadableClusterError, match=message):
        proxied.collect()


def test_a_malformed_object_costs_only_itself_until_it_is_gone(admin, proxy, proxied):
    admin.apply(pod("good"))
    listed = admin.apply(pod("bad", cpu="777m"))
    proxy.rewrite = lambda path, body: body.replace(b'"777m"', b'"lots"')
    first = proxied.collect()
    assert pod_names(first) == ["good"]
    assert "1 Pod is left out (malformed Pod 'bad'" in gaps(first, Source.CLUSTER)[0]

    watched = admin.apply(pod("worse", cpu="777m"))
    assert "2 pods are left out" in gaps(proxied.collect(new_process=True), Source.CLUSTER)[0]

    admin.delete(listed)
    admin.delete(watched)
    assert gaps(proxied.collect(), Source.CLUSTER) == []


def test_the_log_survives_a_restart_and_names_a_rotation(proxied, autoscaler):
    log = autoscaler.start("ca-1")
    log.write("one", "two")
    assert messages(proxied.collect()) == ["one", "two"]

    log.write("last words")
    autoscaler.restart("ca-1")
    log.write("born again")
    restarted = proxied.collect()
    assert messages(restarted) == ["last words", "born again"]
    assert Source.LOG in restarted.seen

    log.write("lost")
    log.rotate()
    log.write("new file")
    rotated = proxied.collect()
    assert messages(rotated) == ["new file"]
    assert "rotated" in gaps(rotated, Source.LOG)[0]
    assert Source.LOG not in rotated.seen

    quiet = proxied.collect()
    assert (quiet.frame.log, quiet.frame.gaps) == ((), ())


def test_the_log_follows_the_leader(admin, watcher, autoscaler):
    first, second = autoscaler.start("ca-1"), autoscaler.start("ca-2", leads=False)
    first.write("leading")
    assert messages(watcher.collect()) == ["leading"]

    first.write("lost master")
    second.write("taking over")
    autoscaler.lead("ca-2")
    changed = watcher.collect()
    assert (messages(changed), changed.frame.gaps) == (["lost master", "taking over"], ())

    admin.delete(autoscaler.pods["ca-2"])
    first.write("back again")
    autoscaler.lead("ca-1")
    replaced = watcher.collect()
    assert messages(replaced) == ["back again"]
    assert "former leader's log" in gaps(replaced, Source.LOG)[0]


def test_a_wrong_clock_here_gives_way_to_the_clusters(proxy, proxied):
    proxy.clock_ahead = -600
    now = datetime.now(UTC)
    collection = proxied.collect(now)
    assert abs(collection.frame.at - (now - timedelta(minutes=10))) < timedelta(seconds=10)
    assert "clock is 10 minutes ahead of the API server's" in gaps(collection, Source.CLUSTER)[0]


def test_the_log_crosses_a_new_year_on_a_node_with_a_wrong_clock(watcher, autoscaler):
    log = autoscaler.start("ca-1")
    eve = datetime(2019, 12, 31, 23, 59, 59, tzinfo=UTC)
    log.clock = lambda: eve
    log.write("old year")
    assert [record.at for record in watcher.collect().frame.log] == [eve]
    log.clock = lambda: eve + timedelta(seconds=2)
    log.write("new year")
    assert [(record.message, record.at.year) for record in watcher.collect().frame.log] == [("new year", 2020)]
