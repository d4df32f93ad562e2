from base64 import urlsafe_b64encode

import pytest

from decisions.links import instant
from decisions.services.record import record
from tests import factories as f
from tests.reports.sample_history import minute


def when(number):
    return instant(minute(number))


def causes(page):
    return [entry["cause"] for entry in page["results"]]


def test_now_a_moment_and_a_range(prod, get):
    path = "clusters/prod/decisions/"
    assert get(path) == {"results": [], "next": None, "observed": True}
    assert causes(get(path, at=when(15))) == causes(get(path, at="105m")) == ["daemonset-overhead"]
    assert causes(get(path, at="2026-11-02T09:20:00 01:00")) == ["scale-up-in-progress"]
    assert causes(get(path, since=when(20))) == ["untolerated-taint", "scale-up-in-progress"]
    assert causes(get(path, until=when(15))) == ["daemonset-overhead"]


@pytest.mark.parametrize(
    ("parameters", "observed"),
    [
        ({"at": when(70)}, False),
        ({"at": when(-60)}, False),
        ({"since": when(0)}, False),
        ({"since": when(0), "until": when(40)}, True),
        ({"until": when(40)}, True),
    ],
)
def test_a_list_says_whether_its_time_was_observed(prod, get, parameters, observed):
    assert get("clusters/prod/decisions/", **parameters)["observed"] is observed


def test_scale_ups_are_not_observed_with_no_log_and_no_events(cluster, get, clock):
    record(cluster, f.analysis(), f.frame(listed=["Pod", "Node"], log=None))
    assert [get(f"clusters/prod/{path}/")["observed"] for path in ("decisions", "scale-ups")] == [True, False]


def test_a_stale_cluster_is_unknown_rather_than_healthy(prod, get, clock):
    [fresh] = get("clusters/")["results"]
    clock.advance(hours=1)
    [stale] = get("clusters/")["results"]
    assert [(entry["stale"], entry["stuck_pods"]) for entry in (fresh, stale)] == [(False, 0), (True, None)]
    assert get("clusters/prod/decisions/")["observed"] is False


def test_pods_are_counted_as_they_were(cluster, get, clock):
    for seconds, pods in ((0, 2), (15, 5)):
        record(cluster, f.analysis(f.at(seconds), workloads=[f.workload(pods=pods)]))
    then = {"at": instant(f.at(5))}
    assert [get("clusters/prod/decisions/", **at)["results"][0]["pods"] for at in (then, {})] == [2, 5]
    assert [get("clusters/prod/", **at)["stuck_pods"] for at in (then, {})] == [2, 5]


@pytest.mark.parametrize(
    ("path", "parameters", "count"),
    [
        ("decisions", {"cause": ["daemonset-overhead", "untolerated-taint"]}, 2),
        ("decisions", {"needs_person": "false"}, 1),
        ("decisions", {"q": "shop/enc", "outcome": "scheduled"}, 1),
        ("decisions", {"namespace": "other"}, 0),
        ("pods", {"outcome": "scheduled"}, 2),
        ("scale-ups", {"outcome": "failed"}, 1),
        ("scale-downs", {"node": "node-8"}, 1),
        ("changes", {"kind": "limits"}, 0),
        ("nodes", {"zone": "us-west-2a", "cause": "pod-local-storage"}, 1),
        ("zones", {"name": "us-west-2b"}, 2),
    ],
)
def test_filters(prod, get, path, parameters, count):
    assert len(get(f"clusters/prod/{path}/", since="1d", **parameters)["results"]) == count


@pytest.mark.parametrize("path", ["decisions", "nodes", "scale-ups", "scale-downs", "changes"])
def test_a_group_that_does_not_exist_has_no_records(prod, get, path):
    assert get(f"clusters/prod/{path}/", since="1d", group_id=999)["results"] == []


def test_a_decision_opens_after_its_pods_are_gone(prod, get, client):
    path = f"clusters/prod/decisions/{prod.decisions.earliest('pk').pk}/"
    detail = get(path)
    assert (detail["outcome"], detail["pod_outcomes"], len(detail["history"])) == ("changed", {"scheduled": 2}, 2)
    assert detail["verdict"]["fixes"][0]["summary"] in client.get(detail["page"]).text
    assert [pod["scheduled_at"] for pod in get(f"{path}pods/")["results"]] == [when(24), when(26)]


def test_a_timeline_keeps_its_peak_and_breaks_at_a_gap(prod, get):
    group = prod.groups.get(name="general-1").pk
    steps = get(f"clusters/prod/groups/{group}/timeline/", buckets=2)["steps"]
    gaps = get("clusters/prod/coverage/")["sources"][0]["gaps"]
    assert max(step["target"] for step in steps) == 10
    assert gaps == [{"start": when(40), "end": when(100)}]
    assert not [step for step in steps if step["start"] < when(100) and step["end"] > when(40)]


@pytest.mark.parametrize(("path", "key"), [("scale-downs", "node"), ("groups", "name"), ("pods", "name")])
def test_paging_gives_each_row_once_while_rows_are_added(cluster, client, path, key):
    def collect(seconds, names):
        downs, groups = [f.scale_down(name) for name in names], [f.group(name) for name in names]
        record(cluster, f.analysis(f.at(seconds), scale_downs=downs, groups=groups, workloads=[f.workload(pods=names)]))

    names = [f"n{number}" for number in range(7)]
    collect(0, names)
    seen, url = [], f"/api/v1/clusters/prod/{path}/?limit=3"
    while url:
        page = client.get(url).json()
        seen += [entry[key] for entry in page["results"]]
        url = page["next"]
        collect(1, [*names, "added"])
    assert sorted(seen) == names


@pytest.mark.parametrize("cursor", ["[1]", '["x",1]', '["2026-01-01",1]', "[1,1]", '["2026-01-01T00:00Z","x"]', "{}"])
def test_a_damaged_cursor_is_a_400(cluster, get, cursor):
    refusal = get("clusters/prod/scale-ups/", 400, cursor=urlsafe_b64encode(cursor.encode()).decode())
    assert list(refusal["fields"]) == ["cursor"]


@pytest.mark.parametrize(
    ("parameters", "detail"),
    [
        ({"casue": "x"}, "casue: Not a known name. Use at, since, until, limit, cursor, cause,"),
        ({"at": "yesterday"}, "at: Give a time such as"),
        ({"at": ""}, "at: Give a time such as"),
        ({"name": ""}, "name: This field may not be blank."),
        ({"at": "1h", "since": "2h"}, "at: Give a moment or a range, not both."),
        ({"since": "1h", "until": "2h"}, "since: It is after `until`."),
        ({"name": ["a", "b"]}, "name: Give it only once."),
        ({"certainty": "sure"}, "certainty: Use one of confirmed, likely, possible."),
        ({"limit": 1001}, "limit: Ensure this value is less than or equal to 1000."),
    ],
)
def test_a_bad_parameter_is_explained(cluster, get, parameters, detail):
    assert get("clusters/prod/decisions/", 400, **parameters)["detail"].startswith(detail)


def test_search(prod, get):
    assert [(match["type"], match["name"]) for match in get("search/", q="web")["results"]] == [
        ("workload", "shop/web"),
        ("pod", "shop/web-0"),
    ]
    assert get("search/", 400)["detail"] == "q: This field is required."
