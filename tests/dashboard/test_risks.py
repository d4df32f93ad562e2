"""The Risks page, and the same risks in the API, /metrics and the period report."""

import pytest

from decisions.diagnosis.risks import RiskCode
from decisions.services.record.risks import record_failed_check
from tests import factories as make
from tests.dashboard.sample_history import words
from tests.factories import at

PAGE, API = "/clusters/prod/risks/", "/api/v1/clusters/prod/"
ACCEPT = {"risk": "hpa-exceeds-capacity", "subject": "shop/web-0", "reason": "The maximum is a guard."}


def states(client, **query):
    return {one["subject"]: one["accepted"] for one in client.get(f"{API}risks/", query).json()["risks"]}


def test_the_page_has_every_part(client, told):
    text = words(client.get(PAGE))
    for part in (
        "1 open risk",
        "shop/web-0 can reach 18 of 40",
        "Verified by a re-run",
        "“It never scales.” Accepted in Whyscale by ana",
        "for all of shop/ledger*",
        "No risk needs this acceptance",
        "They need 11 nodes.",
        "general-1 4 10 6 unknown unknown",
        "shop/db-0 StatefulSet 1 in a",
    ):
        assert part in text
    assert "1 open risk. It is in shop/web-0" in words(client.get("/clusters/prod/"))


def test_an_empty_list_says_how_much_it_means(client, cluster, clock):
    def seen():
        metrics = client.get("/metrics").content.decode()
        has_zero = 'whyscale_risks{cluster="prod",risk="zone-loss",state="open"} 0.0' in metrics
        return words(client.get(PAGE)), client.get(f"{API}risks/").json()["state"], has_zero

    text, *rest = seen()
    assert ("Not checked for risks yet" in text, *rest) == (True, "unchecked", False)
    make.checked(cluster, unchecked=(RiskCode.ZONE_LOSS,), gaps=("No permission to read nodes.",))
    text, *rest = seen()
    assert ("No open risk in what could be checked" in text, *rest) == (True, "checked", False)
    assert "No permission to read nodes." in text
    make.checked(cluster)
    text, *rest = seen()
    assert ("Every check ran, and found nothing." in text, *rest) == (True, "checked", True)
    clock.now = at(minutes=5)
    record_failed_check(cluster, "It ran out of memory.", clock.now)
    text, state, _ = seen()
    assert "This list is 5 min old. The last check failed: It ran out of memory." in text
    assert ("Every check ran" in text, state) == (False, "outdated")


def test_accepting_and_withdrawing_on_the_page(client, told):
    assert "Give a reason" in words(client.post(PAGE, ACCEPT | {"reason": " "}, follow=True))
    assert "No open risk" in words(client.post(PAGE, ACCEPT, follow=True))
    assert states(client)["shop/web-0"] == {"reason": ACCEPT["reason"], "source": "page"}
    assert states(client, at=at(120).isoformat())["shop/web-0"] is None
    assert "Withdraw" not in words(client.get(PAGE, {"at": "2026-11-02T08:02:00Z"}))
    pk = told.acceptances.get(subject="shop/web-0").pk
    assert client.post(f"/clusters/{make.cluster('other').name}/risks/", {"withdraw": pk}).status_code == 404
    assert "1 open risk" in words(client.post(PAGE, {"withdraw": pk}, follow=True))


@pytest.mark.parametrize("wrong", [{"risk": "x"}, {"subject": "web"}, {"subject": "a/\0"}, {"reason": "x" * 1001}])
def test_a_bad_acceptance_is_refused(client, told, wrong):
    assert client.post(f"{API}acceptances/", ACCEPT | wrong, "application/json").status_code == 400
    client.post(PAGE, ACCEPT | wrong)
    assert told.acceptances.count() == 2


def test_accepting_and_withdrawing_by_the_api(client, told):
    made = client.post(f"{API}acceptances/", ACCEPT, "application/json")
    assert (made.status_code, states(client)["shop/web-0"]["reason"]) == (201, ACCEPT["reason"])
    assert client.delete(f"{API}acceptances/{made.json()['id']}/").status_code == 204
    assert states(client)["shop/web-0"] is None


def test_only_an_admin_may_accept_and_is_named(client, told, settings, django_user_model):
    settings.LOGIN_REQUIRED = True
    client.force_login(django_user_model.objects.create_user("viewer"))
    assert 'class="accept"' not in client.get(PAGE).content.decode()
    assert [client.post(path, ACCEPT).status_code for path in (PAGE, f"{API}acceptances/")] == [403, 403]
    client.force_login(django_user_model.objects.create_user("root", is_staff=True))
    assert "Accepted in Whyscale by root" in words(client.post(PAGE, ACCEPT, follow=True))


def test_metrics_count_by_code_and_name_no_workload(client, told):
    metrics = client.get("/metrics").content.decode()
    for state in ("open", "accepted"):
        assert f'whyscale_risks{{cluster="prod",risk="hpa-exceeds-capacity",state="{state}"}} 1.0' in metrics
    assert "shop/" not in metrics


def test_the_period_report_has_the_risks_as_they_were_at_its_end(client, told, clock):
    clock.now = at(145)
    make.checked(told, make.risk("shop/ledger-0"), make.risk("shop/new"), when=clock.now)

    def report(until, path="/api/v1/reports/period/"):
        return client.get(path, {"cluster": "prod", "since": at(0).isoformat(), "until": at(until).isoformat()})

    def lines(until):
        return [(line["subject"], line["state"]) for line in report(until).json()["risks"]]

    assert lines(145) == [("shop/new", "open"), ("shop/ledger-0", "accepted"), ("shop/web-0", "ended")]
    assert lines(120) == [("shop/ledger-0", "open"), ("shop/web-0", "open")]
    assert report(60).json()["risks_unknown"] == ["prod"]
    assert "1 risk was open at the end, 1 of them new." in report(145).json()["summary"]
    for extension in ("html", "md", "csv"):
        assert b"shop/new can reach 18 of 40" in report(145, f"/reports/period.{extension}").getvalue()
