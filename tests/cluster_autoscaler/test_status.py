import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from decisions.cluster_autoscaler.metrics import read_metrics
from decisions.cluster_autoscaler.status import read_status
from tests.cluster_autoscaler.builders import RECORDINGS, START, go_time, stamp, status

MESSAGE = "failed to increase node group size: it's refused: " + "a long reason " * 12 + "ends here"


def document(ready=2, unready=1):
    registered = {"total": ready + unready, "ready": ready, "unready": {"total": unready, "resourceUnready": 0}}
    health = {"status": "Healthy", "nodeCounts": {"registered": registered}, "lastProbeTime": stamp(0)}
    backoff = {"status": "Backoff", "backoffInfo": {"errorCode": "x", "errorMessage": MESSAGE}}
    rest = {"scaleUp": backoff | {"lastTransitionTime": stamp(0)}, "scaleDown": {"status": "NoCandidates"}}
    groups = [{"name": name, "health": health | {"cloudProviderTarget": 5}, **rest} for name in ("a", "b")]
    whole = {"time": go_time(0), "autoscalerStatus": "Running", "clusterWide": {"health": health, **rest}}
    return whole | {"nodeGroups": groups}


class Unaliased(yaml.SafeDumper):
    def ignore_aliases(self, data):
        return True


def dumped(value, sort_keys=False):
    return yaml.dump(value, Dumper=Unaliased, sort_keys=sort_keys)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 5000), st.integers(0, 5000), st.booleans(), st.booleans())
def test_yaml_in_either_key_order_with_or_without_indentation(ready, unready, sort_keys, flat):
    text = dumped(document(ready, unready), sort_keys)
    read = read_status("\r\n".join(map(str.strip, text.splitlines())) if flat else text)
    assert (read.at, read.whole, list(read.groups)) == (START, True, ["a", "b"])
    for group in (read.cluster, *read.groups.values()):
        assert (group.ready, group.unready, group.registered, group.unregistered) == (
            ready,
            unready,
            ready + unready,
            0,
        )
        assert (group.scale_up, group.scale_up_since, group.error_message) == ("Backoff", START, MESSAGE)


def test_the_text_form():
    read = read_status(status(0, scale_up="Backoff", ready=4, target=6)["data"]["status"])
    web = read.groups["web"]
    assert (read.at, read.whole, read.cluster.registered) == (START, True, 10)
    assert (web.scale_up, web.ready, web.target, web.min, web.max, web.unregistered) == ("Backoff", 4, 6, 0, 9, None)


@pytest.mark.parametrize("text", [dumped(document()), status(0)["data"]["status"]], ids=["yaml", "text"])
def test_a_fragment_is_read_but_is_not_the_list_of_groups(text):
    start = text.lower().index("name:")
    tail = read_status(text[start:])
    assert tail.groups and not tail.whole and tail.cluster is None
    assert not read_status(text[:start]).whole
    assert not read_status(text[: text.lower().rindex("scaleup:")]).whole


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 2000), st.integers(0, 2000))
def test_no_cut_invents_a_group_or_a_target(start, length):
    lines = dumped(document()).splitlines()
    read = read_status("\n".join(lines[start % len(lines) :][: length % len(lines)]))
    groups = read.groups.values() if read else ()
    assert all(group.name in "ab" and group.target in (5, None) for group in groups)


def test_initializing_and_other_text():
    for text in (f"Cluster-autoscaler status at {go_time(0)}:\nInitializing", "autoscalerStatus: Initializing"):
        assert read_status(text).initializing and not read_status(text).whole
    assert read_status("Name: api\nStatus: Pending") is None


def test_metrics():
    metrics = read_metrics((RECORDINGS / "no-capacity" / "20261225T110140Z" / "metrics.txt").read_text())
    assert metrics.value("node_group_backoff_status", node_group="memory-a") == 1
    assert metrics.value("nodes_count", state="ready") == 1
    assert metrics.value("nodes_count", state="other") is None
    assert f"{metrics.last_activity('main'):%H:%M}" == "11:01"
    assert read_metrics("go_threads 5\ncluster_autoscaler_x NaN\ncluster_autoscaler_y z") is None
