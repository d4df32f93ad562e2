"""What holds for all the pages."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dashboard.cli.explain_text import describe
from decisions.diagnosis.frame import Options
from decisions.diagnosis.replay import replay
from decisions.models import Cluster
from decisions.services.import_frames import import_frames
from tests import factories as make
from tests.dashboard.sample_history import LISTS, MARKUP, pages_of, paths, record_history, words
from tests.factories import at
from tests.sources.recorded import KARPENTER, frames_of


def queries_of(client, path):
    with CaptureQueriesContext(connection) as captured:
        assert client.get(path).status_code == 200
    return len(captured)


def test_query_counts_do_not_grow_with_the_data(client, told):
    past = "?at=2026-11-02T08:01:50Z&range=all"

    def counts(cluster):
        return [
            (queries_of(client, path), queries_of(client, path.partition("?")[0] + past)) for path in paths(cluster)
        ]

    few = counts(told)
    large = record_history(make.cluster("large"), size=7)
    record_history(make.cluster("third"))
    grown = {
        path: (before, after)
        for path, before, after in zip(paths(large), few, counts(large), strict=True)
        if after[0] > before[0] or after[1] > before[1]
    }
    assert grown == {}


def test_markup_in_any_name_stays_text(client, cluster, clock):
    clock.now = at(140)
    record_history(cluster, name=MARKUP)
    for path in paths(cluster):
        response = client.get(path)
        assert "<img src=x" not in response.content.decode(), path
        assert "<img src=x id=markup>" in words(response) or path.endswith("what-if/"), path


def test_markup_in_a_parameter_stays_text(client, told):
    for path in (*paths(told), "/paste/", "/clusters/<img src=x/"):
        for name in ("q", "tz", "at", "cause", MARKUP):
            assert "<img src=x" not in client.get(path, {name: MARKUP}).content.decode(), (path, name)


def test_odd_filters_never_fail(client, told):
    values = ("\0", "%", "/", "9" * 30, "-1", "é" * 700)
    for path in (*(told.get_absolute_url() + page for page in LISTS), "/search/"):
        for value in values:
            assert client.get(path, dict.fromkeys(("q", "cause", "state", "outcome"), value)).status_code == 200
            assert client.get(path, {"group": value, "page": value}).status_code in (200, 400)


def test_a_cluster_with_no_data_is_never_called_healthy(client, cluster, clock):
    for page in LISTS:
        assert "Nothing has been collected yet." in words(client.get(cluster.get_absolute_url() + page)), page
    assert "Whether pods are stuck is not known" in words(client.get(cluster.get_absolute_url()))
    assert "No pod is stuck" not in words(client.get("/"))


def test_stale_data_is_said_on_every_page(client, told, clock):
    assert all("This data is" not in words(client.get(path)) for path in paths(told))
    clock.now = at(135, minutes=20)
    Cluster.objects.update(last_error="The API server refused the connection.")
    for path in paths(told)[1:-1]:
        text = words(client.get(path))
        assert "This data is 20 min old." in text, path
        assert "The API server refused the connection." in text, path
    assert "No fresh data from 1 cluster: prod." in words(client.get("/"))
    assert "shop/encoder-0 Stale" in words(client.get("/"))


def test_plotly_loads_only_where_there_is_a_chart(client, told):
    home = told.get_absolute_url()
    with_plotly = {path for path in paths(told) if b"plotly.js" in client.get(path).content}
    assert with_plotly == {f"{home}groups/", f"{home}zones/", told.groups.get().get_absolute_url()}


def test_a_missing_record_leads_back_to_its_cluster(client, told):
    other = make.cluster("other")
    response = client.get(f"/clusters/other/decisions/{told.decisions.first().pk}/")
    assert response.status_code == 404
    assert "other has no such decision" in words(response)
    assert f'href="{other.get_absolute_url()}">See what is stuck' in response.content.decode()
    assert "no cluster named gone" in words(client.get("/clusters/gone/"))
    assert client.get(f"/clusters/prod/decisions/{'9' * 30}/").status_code == 404


def test_a_failure_says_what_still_works(client, told, monkeypatch):
    monkeypatch.setattr("dashboard.views.overview.all_clusters", lambda: 1 / 0)
    client.raise_request_exception = False
    response = client.get("/")
    assert response.status_code == 500
    assert "whyscale explain" in words(response)


@pytest.mark.parametrize("recording", KARPENTER)
def test_nothing_about_a_karpenter_cluster_uses_cluster_autoscalers_terms(client, db, recording):
    cluster = import_frames("shop", frames_of(recording)).cluster
    reports = [f"/reports/{kind}.{form}?cluster=shop" for kind in ("incident", "period") for form in ("md", "csv")]
    shown = {"explain": " ".join(" ".join(describe(replay(frames_of(recording), Options()))).split())}
    for path in (*pages_of(cluster), *reports):
        response = client.get(path)
        assert response.status_code == 200, path
        shown[path] = re.sub(r"<(script|select).*?</\1>|<[^>]*>", " ", response.getvalue().decode(), flags=re.DOTALL)
    terms = r"cluster.autoscaler|configmap|\bflags?\b|expander|No group|Group at"
    terms += r"|(?<![-\w])node group(?! that Karpenter does not)"
    assert {path: found for path, text in shown.items() if (found := re.findall(terms, text, re.IGNORECASE))} == {}
