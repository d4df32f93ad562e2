"""The terminal, pages, API, metrics, alerts and reports give one account of a recording's last frame."""

import re

import pytest
from prometheus_client.parser import text_string_to_metric_families

from dashboard.cli.explain_text import describe
from decisions.alerts.rules import CONDITIONS
from decisions.alerts.signals import ClusterSignals
from decisions.diagnosis.analyse import analyse
from decisions.diagnosis.frame import Options
from decisions.diagnosis.replay import last_frame
from decisions.diagnosis.summary import FIX_HEADINGS, by_root_cause, main_fix, summarise
from decisions.diagnosis.verdict import Fix
from decisions.reports.prices import PriceTable
from decisions.reports.request import ReportRequest, build_report
from decisions.services.record import record
from tests import factories as make
from tests.sources.recorded import KARPENTER, RECORDINGS, frames_of


def names(workloads):
    return {f"{workload.namespace}/{workload.name}" for workload in workloads}


@pytest.mark.parametrize("recording", sorted({*RECORDINGS, *KARPENTER}))
def test_every_output_has_the_same_stuck_pods(recording, cluster, client, clock):
    frame, memory = last_frame(frames_of(recording), Options())
    analysis, _ = analyse(frame, memory, Options())
    clock.now = analysis.at
    record(cluster, analysis, frame)
    stuck = summarise(analysis.workloads, analysis.findings).stuck
    pods = sum(len(workload.pods) for workload in stuck.workloads)

    headline = re.match(r"(\d+) pods? stuck", next(describe(analysis)))
    assert int(headline[1] if headline else 0) == pods

    page = client.get("/clusters/prod/").context
    assert sum(row.pods for row in page["overview"].stuck) == pods
    assert {(row.cause, row.subject) for row in page["findings"]} == {
        (one.cause, one.subject) for one in stuck.findings
    }

    assert client.get("/api/v1/clusters/prod/").json()["stuck_pods"] == pods

    metrics = {family.name: family.samples for family in text_string_to_metric_families(client.get("/metrics").text)}
    assert sum(sample.value for sample in metrics["whyscale_stuck_pods"]) == pods

    signals = CONDITIONS["workload-stuck"].default.matching(ClusterSignals(cluster, clock.now, open_alerts=[]))
    assert names(signal.decision for signal in signals) == names(stuck.workloads)

    clock.advance(seconds=10)
    report = build_report("incident", ReportRequest(cluster="prod"), PriceTable()).report
    causes = [cause for cause in report.causes if cause.needs_action and not cause.nodes]
    blockers = {cause.cause: cause.nodes for cause in report.causes if cause.needs_action and cause.nodes}
    assert blockers == ({} if pods else {blocker.cause: blocker.nodes for blocker in page["blockers"]})
    assert {name for cause in causes for name in cause.workloads} == names(stuck.workloads)
    assert len(causes) == len(by_root_cause(stuck.workloads, lambda _: 1)) + len(stuck.findings)


@pytest.mark.parametrize("when", FIX_HEADINGS)
def test_a_fix_has_one_heading(when, cluster, client, clock):
    analysis = make.analysis(workloads=[make.workload(fixes=[Fix(summary="Do this.", when=when)])])
    record(cluster, analysis)
    assert re.search(rf"{FIX_HEADINGS[when]}: +Do this", "\n".join(describe(analysis)))
    assert f">{FIX_HEADINGS[when]}<" in client.get(cluster.decisions.get().get_absolute_url()).text


def test_a_finding_is_left_out_only_if_a_workload_has_its_cause_and_subject():
    workload = make.workload(cause="max-size-reached", subject="a")
    findings = [make.finding("max-size-reached", "a"), make.finding("max-size-reached", "b"), make.finding(subject="a")]
    assert summarise([workload], findings).findings == findings[1:]


def test_workloads_share_a_root_cause_only_through_a_subject():
    waits = [make.workload(name, "scale-up-in-progress", pods=9, subject=name) for name in "ab"]
    own = [make.workload("c"), make.workload("d", pods=3)]
    full = [make.workload(name, "max-size-reached", subject="general") for name in "ef"]
    assert by_root_cause([*waits, *own, *full], lambda one: len(one.pods)) == [own[1:], full, own[:1], waits]


def test_the_main_fix_is_the_first_lasting_one():
    check, now, lasting, other = (Fix(summary=str(n), when=w) for n, w in enumerate(("check", "now", *["lasting"] * 2)))
    assert main_fix([check, now, lasting, other]) == lasting
    assert main_fix([check, now]) == now
    assert main_fix([check]) is None
