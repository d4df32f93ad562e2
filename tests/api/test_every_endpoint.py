"""Walks the schema, so that a new endpoint about clusters is covered without a word here."""

import re
from itertools import product

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from decisions.services.acceptances import accept_risk
from decisions.services.import_frames import import_frames
from decisions.services.record import record
from tests import factories as f
from tests.reports.sample_history import minute
from tests.sources.recorded import frames_of

RECORDS = {"decisions": "decisions", "findings": "findings", "scale-ups": "scale_ups", "scale-downs": "scale_downs"}
NEEDED = {"/api/v1/search/": {"q": "e"}, "/api/v1/reports/incident/": {"cluster": "prod"}}


@pytest.fixture
def endpoints(prod, schema):
    """Each GET's path in the schema, a real URL for it, its needed parameters, and the names of all."""
    record(prod, f.full_analysis(minute(121)))
    f.checked(prod, f.risk(), f.risk("shop/ledger"), when=minute(121))
    accept_risk(prod, "hpa-exceeds-capacity", "shop/ledger", "It never scales.")
    found = []
    for path, methods in schema["paths"].items():
        if "get" in methods and re.match(r"/api/v1/($|clusters|search|causes|reports)", path):
            url = path.replace("{cluster}", "prod")
            if kind := re.search(r"([\w-]+)/\{id\}", path):
                url = url.replace("{id}", str(getattr(prod, RECORDS.get(kind[1], "groups")).earliest("pk").pk))
            names = [entry["name"] for entry in methods["get"].get("parameters", ()) if entry["in"] == "query"]
            found.append((path, url, NEEDED.get(path, {}), names))
    assert len(found) >= 30
    return found


def test_every_answer_is_as_the_schema_says(endpoints, client, conforms):
    for path, url, needed, names in endpoints:
        response = client.get(url, needed | ({"since": "3h"} if "since" in names else {}))
        assert response.status_code == 200, (path, response.content)
        assert conforms(path, response).get("results") != [], path


def test_the_number_of_queries_does_not_grow(endpoints, prod, client):
    def counts():
        found = {}
        for path, url, needed, _ in endpoints:
            with CaptureQueriesContext(connection) as queries:
                client.get(url, needed | ({"cluster": "prod"} if "reports" in path else {}))
            found[path] = len(queries)
        return found

    before, many = counts(), range(12)
    for cluster in (prod, f.cluster("a"), f.cluster("b")):
        analysis = f.full_analysis(
            minute(122),
            workloads=[f.workload(f"e{n}", pods=3) for n in many],
            groups=[f.group(f"general-{n}") for n in many],
            scale_ups=[f.scale_up(f"u{n}", minute(122), {f"general-{n}": 1}) for n in many],
            scale_downs=[f.scale_down(f"d{n}", minute(122), group=f"general-{n}") for n in many],
            findings=[f.finding(subject=f"s{n}") for n in many],
            nodes=[f.node(f"node-{n}", group=f"general-{n}", pod=f"a/e{n}") for n in many],
            workload_zones=[f.workload_zones(f"e{n}") for n in many],
        )
        record(cluster, analysis)
        f.checked(cluster, *(f.risk(f"shop/e{n}") for n in many), when=minute(122))
        accept_risk(cluster, "hpa-exceeds-capacity", "shop/e1*", "They never scale.")
    assert counts() == before


def test_a_bad_value_is_refused_by_name_or_matches_nothing(endpoints, client):
    for path, url, needed, names in endpoints:
        for name, value in product(names, ["\0", "9" * 30, "0001-01-01T00:00+23:00"]):
            response = client.get(url, needed | {name: value})
            assert response.status_code in (200, 400, 404), (path, name)
            if response.status_code == 400 and name != "workload":
                assert response.json()["detail"].startswith(f"{name}: "), (path, name)


def test_what_is_not_there_is_a_404(endpoints, client, conforms):
    f.cluster("other")
    for path, url, _, _ in endpoints:
        if "{cluster}" in path:
            assert "no cluster named 'nope'" in conforms(path, client.get(url.replace("prod", "nope")))["detail"]
        if "{id}" in path:
            for wrong in (url.replace("prod", "other"), re.sub(r"/\d+/", f"/{10**30}/", url)):
                assert client.get(wrong).status_code == 404, wrong


@pytest.mark.parametrize("recording", ["karpenter-healthy-cycle", "karpenter-no-capacity"])
def test_every_answer_about_karpenter_is_as_the_schema_says(endpoints, client, conforms, recording):
    cluster = import_frames("shop", frames_of(recording)).cluster
    for path, url, needed, _ in endpoints:
        urls = [url.replace("prod", "shop")]
        if kind := re.search(r"([\w-]+)/\{id\}", path):
            rows = getattr(cluster, RECORDS.get(kind[1], "groups")).order_by("pk")[:3]
            urls = [path.format(cluster="shop", id=row.pk) for row in rows]
        for one in urls:
            response = client.get(one, needed | ({"cluster": "shop"} if "reports" in path else {}))
            assert response.status_code == 200, (one, response.content)
            conforms(path, response)
