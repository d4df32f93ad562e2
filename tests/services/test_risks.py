"""Checks for risks around a scripted report: the lease, the tick and the intervals."""

import random
from datetime import timedelta

import pytest
from msgspec.structs import replace

from dashboard.demo_index import RECORDINGS
from decisions.cluster.errors import InputError
from decisions.diagnosis.analysis import GapDetail
from decisions.diagnosis.risks import Accepted, RiskCode, RiskReport
from decisions.models import Checkpoint, Cluster, RiskCheck, RiskRecord
from decisions.queries.risks import risks_at
from decisions.services import risk_process
from decisions.services.acceptances import accept_risk, withdraw_acceptance
from decisions.services.configuration import apply_configuration
from decisions.services.import_frames import import_frames
from decisions.services.lease import expire_leases, take_lease
from decisions.services.prune import prune
from decisions.services.record import record
from decisions.services.risks import check_risks
from decisions.services.tick import tick
from decisions.sources.files import read_frames
from decisions.sources.snapshot import Cursors
from decisions.sources.table import pack
from tests import factories as make
from tests.factories import at

HPA = RiskCode.HPA_EXCEEDS_CAPACITY
WEB, API = make.risk(), make.risk("shop/api")


@pytest.fixture
def collect(cluster, clock):
    def store(minute):
        clock.now = at(minutes=minute)
        record(cluster, make.analysis(clock.now))
        Checkpoint.objects.update_or_create(cluster=cluster, defaults={"at": clock.now, "snapshot": b"objects"})

    return store


@pytest.fixture
def check(cluster, collect):
    def run(minute, *risks, during=lambda: None, **fields):
        def report(_):
            during()
            return RiskReport(at=None, risks=risks, **fields)

        collect(minute)
        return check_risks(cluster, report)

    return run


def listed(moment=None):
    return [row.risk for row in risks_at(Cluster.objects.get(), moment)[1]]


def status(moment=None):
    return risks_at(Cluster.objects.get(), moment)[0]


def due():
    return [job.arguments for job in tick() if job.name == "risks"]


def test_new_words_or_a_new_order_start_no_interval(check):
    reworded = make.risk(summary="It can reach 19 of 40.")
    check(0, WEB, API)
    check(5, API, reworded)
    before = list(RiskRecord.objects.values()), list(RiskCheck.objects.values())
    check(10, API, reworded)
    assert (list(RiskRecord.objects.values()), list(RiskCheck.objects.values())) == before
    assert RiskRecord.objects.count() == 2
    assert (listed(at(minutes=4)), listed()) == ([WEB, API], [API, reworded])


@pytest.mark.parametrize("seed", range(3))
def test_every_past_moment_gives_the_list_of_that_moment(check, seed):
    chance, history = random.Random(seed), {}
    for minute in range(0, 200, 10):
        names = chance.sample("abcde", chance.randrange(5))
        risks = [make.risk(f"shop/{name}", pods=chance.randrange(2)) for name in names]
        history[minute] = risks, (str(chance.randrange(3)),)
        check(minute, *risks, notes=history[minute][1])
    for minute, expected in history.items():
        assert (listed(at(minutes=minute + 1)), status(at(minutes=minute + 1)).report.notes) == expected
    assert status(at(-1)).state == "unchecked"


@pytest.mark.parametrize(("error", "words"), [(InputError("No nodes."), "No nodes."), (KeyError(), "KeyError")])
def test_a_failed_check_leaves_the_list_with_its_age(check, error, words):
    def fail():
        raise error

    check(0, WEB)
    assert not check(5, during=fail)
    assert not check(10, during=fail)
    assert (listed(), status().state, status().age) == ([WEB], "outdated", timedelta(minutes=10))
    assert words in status().error
    check(15)
    assert (listed(), status().state) == ([], "checked")
    assert (status(at(minutes=7)).state, status(at(minutes=7)).checked_at) == ("outdated", at(0))


def test_a_list_that_is_not_refreshed_becomes_outdated(check, clock):
    check(0, WEB)
    clock.now = at(minutes=16)
    assert status().state == "outdated"


def test_only_a_further_gap_keeps_a_risk_that_was_not_found(check):
    usual, further = GapDetail(code="cloud", text="No AWS."), GapDetail(code="cluster", text="No HPAs.")
    check(0, WEB, unchecked=(HPA,), gap_details=(usual,))
    check(5, unchecked=(HPA,), gap_details=(usual, further))
    assert RiskRecord.objects.current().get().unseen_since == at(minutes=5)
    check(10, unchecked=(HPA,), gap_details=(usual,))
    assert listed() == []


def test_checks_do_not_overlap_and_do_not_hold_up_a_collection(cluster, check):
    def meanwhile():
        assert not check_risks(cluster, lambda _: RiskReport(at=None, risks=(API,)))
        assert take_lease(Cluster.objects.get())

    assert check(0, WEB, during=meanwhile)
    assert not check(5, API, during=expire_leases)
    assert listed() == [WEB]


def test_the_tick_checks_each_new_snapshot_at_most_once_a_period(cluster, check, collect, clock):
    assert due() == []
    collect(0)
    assert (due(), due()) == ([(cluster.pk,)], [])
    check(1)
    clock.now = at(minutes=6)
    assert due() == []
    collect(7)
    assert due() == [(cluster.pk,)]


def test_after_an_upgrade_the_check_waits_for_a_collection(cluster, collect):
    collect(0)
    Checkpoint.objects.update(cursors=pack(Cursors(schema="earlier")))
    assert not check_risks(cluster, lambda _: RiskReport(at=None, risks=(WEB,)))
    assert (status().state, status().error, Cluster.objects.get().risks_due_at) == ("unchecked", "", at(15))


def test_an_acceptance_applies_at_once_and_survives_a_running_check(cluster, check, clock):
    check(0, WEB, API)
    check(5, WEB, API, during=lambda: accept_risk(cluster, HPA, "shop/web", " By design. ", "ana"))
    assert [risk.accepted for risk in listed()] == [None, Accepted(reason="By design.", source="page")]
    clock.now = at(minutes=8)
    withdraw_acceptance(cluster.acceptances.get())
    assert listed() == listed(at(minutes=4)) == [WEB, API]
    assert listed(at(minutes=6))[1].accepted.reason == "By design."


def test_an_annotation_outranks_the_file_which_outranks_the_page(cluster, check, settings, tmp_path):
    def configure(name):
        settings.CONFIG_FILE = tmp_path / "whyscale.yaml"
        settings.CONFIG_FILE.write_text(
            f"risks: {{accept: [{{risk: {HPA}, subject: '*', reason: A test, cluster: {name}}}]}}"
        )
        apply_configuration()

    check(0, WEB, make.risk("shop/api", accepted=Accepted(reason="Known.", source="annotation")))
    accept_risk(cluster, HPA, "shop/*", "Later.")
    configure("prod")
    assert [risk.accepted.source for risk in listed()] == ["configuration", "annotation"]
    configure("staging")
    assert [risk.accepted.source for risk in listed()] == ["page", "annotation"]


def test_ended_risks_are_pruned_and_open_ones_kept(check, clock, settings):
    check(0, WEB, API)
    check(90, WEB)
    clock.now = at(days=settings.RETENTION_DAYS + 1)
    prune()
    assert (RiskRecord.objects.get().subject, RiskCheck.objects.count()) == ("shop/web", 1)


def test_any_text_can_be_stored(check):
    assert check(0, make.risk("a/\0\ud800" + "é" * 500))
    assert check(5, make.risk("a/\0\ud800" + "é" * 500))
    assert RiskRecord.objects.count() == 1


def recorded():
    return list(read_frames([RECORDINGS / "hpa-outgrows-groups"]))


def test_an_import_is_checked_once_and_a_process_of_its_own_finds_the_same(db, clock, monkeypatch):
    cluster = import_frames("old", recorded()).cluster
    found = listed()
    assert {(HPA, "shop/web"), ("drain-blocked", "shop/ledger")} <= {(risk.risk, risk.subject) for risk in found}
    assert due() == []
    monkeypatch.setattr(risk_process, "_LARGEST_IN_THREAD", 0)
    assert check_risks(cluster)
    assert listed() == found
    Checkpoint.objects.update(snapshot=b"damaged")
    assert not check_risks(cluster)
    assert "cannot be read" in status().error


def test_an_import_of_an_earlier_release_is_checked_by_the_tick(db, clock):
    cluster = import_frames("old", recorded(), with_risks=False).cluster
    assert due() == [(cluster.pk,)]


def test_a_paste_is_never_called_free_of_risks(db, clock):
    import_frames("pasted", [replace(recorded()[0], is_partial=True)])
    assert status().state == "unchecked"
    assert "does not list all" in status().error
    assert due() == []
