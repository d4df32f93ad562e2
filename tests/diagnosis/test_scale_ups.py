import json
import math
from functools import cache
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

import dashboard
from decisions.cluster.names import HOSTNAME, ZONE
from decisions.diagnosis.analyse import analyse
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from decisions.diagnosis.replay import replay
from decisions.diagnosis.scale_ups.review import review_scaling
from decisions.providers.aws.replies import AwsReplies
from decisions.sources.files import read_frames
from tests.builders import GROUP_LABEL, avoids, context, explain, explain_all, frame, manifest, spread, taint
from tests.diagnosis.scaling import (
    BALANCED,
    WORKERS,
    bound,
    causes,
    counts,
    found,
    log,
    planned,
    pool,
    removed,
    running,
    said,
    triggered,
    waiting,
    when,
    worker,
)

OURS = {"over-provisioning", "slow-scale-up", "zone-imbalance", "groups-not-similar", "flapping"}
OURS |= {"startup-not-declared", "cloud-terminated-node", "mixed-instance-sizes"}
LESS = {"all": {}, "events": {"log": None, "replies": AwsReplies()}}


@cache
def frames_of(name):
    return list(read_frames([str(Path(dashboard.__file__).parent / "recordings" / name)]))


@pytest.mark.parametrize("evidence", LESS)
@pytest.mark.parametrize(
    ("name", "first", "outcomes", "findings"),
    [
        ("healthy-cycle", (6, 6, 6), ["ready"] * 2, set()),
        ("preferred-anti-affinity", (2, 2, 2), ["ready"], set()),
        ("spread-overshoot", (41, 41, 15), ["ready"], {"over-provisioning"}),
        ("spread-crawl", (1, 1, 15), ["ready"] * 13 + ["in-progress"], {"slow-scale-up"}),
        ("zone-imbalance", (12, 12, 12), ["ready"], {"zone-imbalance", "groups-not-similar"}),
        ("never-joins", (2, 2, 2), ["timed-out"], set()),
        ("no-capacity", (2, 2, 2), ["failed"], set()),
        ("access-denied", (2, 2, 2), ["failed"], set()),
    ],
)
def test_recordings(name, first, outcomes, findings, evidence):
    analysis = replay([replace(one, **LESS[evidence]) for one in frames_of(name)], Options())
    assert counts(analysis.scale_ups[0]) == first
    assert [scale_up.outcome for scale_up in analysis.scale_ups] == outcomes
    assert causes(analysis) & OURS == findings


@pytest.mark.parametrize("name", ["spread-overshoot", "spread-crawl", "zone-imbalance"])
def test_the_last_frame_alone_gives_the_same_counts_and_ids(name):
    whole, alone = replay(frames_of(name), Options()), replay(frames_of(name)[-1:], Options())
    assert [(one.id, counts(one)) for one in alone.scale_ups] == [(one.id, counts(one)) for one in whole.scale_ups]


def test_a_healthy_cycle_read_frame_by_frame_raises_nothing_and_guesses_no_count():
    analyses = [replay([one], Options()) for one in frames_of("healthy-cycle")]
    assert not any(analysis.findings for analysis in analyses)
    assert [counts(one) for one in analyses[-1].scale_ups] == [(6, None, None)] * 2


def test_scale_downs_are_listed_once_with_their_groups():
    downs = replay(frames_of("healthy-cycle"), Options()).scale_downs
    assert len({down.node for down in downs}) == len(downs) == 11
    assert {down.group for down in downs} == set(WORKERS)


def test_the_choice_and_who_was_left_out():
    (scale_up,) = replay(frames_of("zone-imbalance"), Options()).scale_ups
    assert [(option.group, option.chosen) for option in scale_up.options if option.chosen] == [("workers-b", True)]
    assert "the random expander picked it from 3 options, without comparing them" in scale_up.choice
    assert [one.group for one in scale_up.left_out if "example.com/subnet" in one.reason] == ["workers-a", "workers-c"]
    assert "3 options that tie on least-waste" in replay(frames_of("spread-overshoot"), Options()).scale_ups[0].choice


def test_the_priority_expander_is_explained_from_events_alone():
    web = waiting("web", 4, 60)
    ranks = {"priorities": "10: [general]\n50: [spot]"}
    (scale_up,) = explain(
        running({"general": 1, "spot": (1, 2)}, "--expander=priority"),
        manifest("ConfigMap", "cluster-autoscaler-priority-expander", "kube-system", data=ranks),
        *(pool("general", 1), pool("spot", 1), web, triggered(web, 50, {"spot": (1, 2)})),
    ).scale_ups
    assert [(option.group, option.priority) for option in scale_up.options] == [("spot", 50), ("general", 10)]
    assert "highest priority" in scale_up.choice


def three_loops(late=0):
    """47 pods with a zone spread. Each loop buys a node for almost every pod, in another zone."""
    rule = {"topologySpreadConstraints": spread("web")}
    web = waiting("web", 47 - late, 100, "1200m", **rule) + waiting("web", late, 85, "1200m", **rule)
    plans = [(90, "workers-a", 43), (80, "workers-b", 41), (70, "workers-c", 38)]
    return [
        running({group: (1, 1 + nodes) for _, group, nodes in plans}, version="1.21.1"),
        *(pool(group, 1) for group in WORKERS),
        web,
        [triggered(web[:43] if at == 90 else web[-nodes:], at, {group: (1, 1 + nodes)}) for at, group, nodes in plans],
    ]


@pytest.mark.parametrize("late", [0, 4])
def test_a_burst_over_three_loops_is_judged_as_a_whole(late):
    analysis = explain(three_loops(late))
    assert [one.requested for one in analysis.scale_ups] == [43, 41, 38]
    # 16, 16 and 15 pods, three to a node.
    assert {(one.burst, one.burst_requested, one.burst_needed) for one in analysis.scale_ups} == {
        (analysis.scale_ups[0].id, 122, 17)
    }
    (finding,) = found(analysis, "over-provisioning")
    assert (finding.subject, finding.certainty) == ("shop/web", "confirmed")
    assert "122 nodes in 3 scale-ups (43, 41 and 38) where 47 pods" in finding.summary
    relaxed, *_, upgrade = finding.fixes
    assert (relaxed.verified, relaxed.nodes) == (True, math.ceil((47 - late) / 3))
    assert "ScheduleAnyway" in relaxed.patch
    assert "scale up slowly instead" in upgrade.summary
    assert not upgrade.verified


def test_a_zone_anti_affinity_overshoots_in_old_versions_too():
    web = waiting("web", 9, 60, affinity=avoids("web", ZONE))
    plan = {"workers-a": (1, 10)}
    cluster = running({"workers-a": (1, 10), "workers-b": 1, "workers-c": 1}, version="1.23.1")
    analysis = explain(cluster, [pool(name, 1) for name in WORKERS], web, triggered(web, 50, plan))
    (finding,) = found(analysis, "over-provisioning")
    assert counts(analysis.scale_ups[0]) == (9, 9, 3)
    assert "Another 6 pods can use no new node" in finding.summary
    assert (finding.fixes[0].verified, finding.fixes[0].nodes) == (True, 3)


def test_a_hostname_spread_overshoots_from_1_30():
    rule = {"topologySpreadConstraints": spread("web", HOSTNAME), "nodeSelector": {GROUP_LABEL: "general"}}
    web = waiting("web", 12, 60, **rule)
    old = [bound(one, "old", 9000) for one in waiting("web", 4, 9000, **rule)]
    analysis = explain(
        running({"general": (1, 13)}), worker("old", "general"), old, web, triggered(web, 50, {"general": (1, 13)})
    )
    (finding,) = found(analysis, "over-provisioning")
    assert analysis.scale_ups[0].needed == 3
    assert "1.33.1" in finding.fixes[-1].summary


def test_a_rewind_leaves_the_snapshot_as_it_was():
    one = context(three_loops(4))

    def state():
        node_infos = one.simulation.snapshot.node_infos.values()
        return {node_info.name: (node_info.cpu, node_info.slots, dict(node_info.residents)) for node_info in node_infos}

    before = state()
    assert len(review_scaling(one).tracked) == 3
    assert state() == before


def test_the_same_frame_again_changes_nothing_and_memory_can_be_stored():
    one = frame(three_loops())
    first, memory = analyse(one, Memory(), Options())
    stored = msgspec.json.decode(msgspec.json.encode(memory), type=Memory)
    second, later = analyse(one, stored, Options())
    assert (second.scale_ups, second.findings, later.scaling) == (first.scale_ups, first.findings, memory.scaling)


@pytest.mark.parametrize("is_told", [True, False])
def test_retries_after_a_failure_are_one_burst_and_no_over_provisioning(is_told):
    web, plan = waiting("web", 16, 1000), {"general": (1, 5)}
    failures = [(at - 30, "Failed adding 4 nodes to group general due to OutOfResource.x; no") for at in (900, 500)]
    lines = sorted([planned(at, plan) for at in (900, 500, 20)] + failures * is_told, reverse=True)
    analysis = explain(
        running({"general": (1, 5)}), pool("general", 1), web, triggered(web, 20, plan, first=900), log=log(*lines)
    )
    assert [one.outcome for one in analysis.scale_ups] == ["failed" if is_told else "unknown"] * 2 + ["in-progress"]
    assert {(one.burst, one.burst_requested, one.burst_needed) for one in analysis.scale_ups} == {
        (analysis.scale_ups[0].id, 4, 4)
    }
    assert not causes(analysis) & OURS


def test_a_fall_back_to_smaller_nodes_is_no_over_provisioning():
    web = waiting("web", 48, 100)
    analysis = explain(
        running({"large": (1, 2), "small": (1, 17)}),
        *(pool("large", 1, cpu="16", memory="64Gi"), pool("small", 1, cpu="2"), web),
        *(triggered(web, 90, {"large": (1, 2)}, most=2), triggered(web[16:], 80, {"small": (1, 17)})),
    )
    assert [(one.needed, one.burst_requested, one.burst_needed) for one in analysis.scale_ups] == [
        (3, 17, 17),
        (16, 17, 17),
    ]
    assert not causes(analysis) & OURS


def test_a_steady_stream_of_pods_is_neither_one_burst_nor_a_crawl():
    waves = [(at, waiting("web", 4, at + 5)) for at in range(100, 40, -10)]
    analysis = explain(
        running({"general": (1, 7)}),
        pool("general", 1),
        [(wave, triggered(wave, at, {"general": (n, n + 1)})) for n, (at, wave) in enumerate(waves, start=1)],
    )
    assert [counts(one) for one in analysis.scale_ups] == [(1, 1, 1)] * 6
    assert len({one.burst for one in analysis.scale_ups}) == 6
    assert not causes(analysis) & OURS


def test_room_that_old_nodes_have_gained_since_does_not_lower_the_need():
    web = waiting("web", 20, 900)
    analysis = explain(
        running({"general": 10}),
        [worker(f"old-{n}", "general") for n in range(5)],
        [worker(f"new-{n}", "general", 800) for n in range(5)],
        [bound(one, f"new-{n // 4}", 790) for n, one in enumerate(web)],
        triggered(web, 880, {"general": (5, 10)}),
    )
    (scale_up,) = analysis.scale_ups
    assert (counts(scale_up), scale_up.outcome, scale_up.finished_at) == ((5, 5, 5), "ready", when(800))


@pytest.mark.parametrize(("left", "expected"), [(18, (5, 5, 5)), (4, (5, None, None))])
def test_deleted_pods_are_stood_in_for_only_when_they_are_few(left, expected):
    web = waiting("web", 20, 60)
    analysis = explain(
        running({"general": (1, 6)}), pool("general", 1), web[:left], triggered(web, 50, {"general": (1, 6)})
    )
    assert counts(analysis.scale_ups[0]) == expected
    assert not causes(analysis) & OURS


def test_pods_that_use_what_is_not_modelled_get_no_counts():
    web = waiting("web", 8, 60, resourceClaims=[{"name": "gpu"}])
    analysis = explain(running({"general": (1, 9)}), pool("general", 1), web, triggered(web, 50, {"general": (1, 9)}))
    assert counts(analysis.scale_ups[0]) == (8, None, None)


def test_an_overshoot_that_nothing_explains_is_only_possible():
    web = waiting("web", 8, 60)
    analysis = explain(running({"general": (1, 9)}), pool("general", 1), web, triggered(web, 50, {"general": (1, 9)}))
    assert [finding.certainty for finding in found(analysis, "over-provisioning")] == ["possible"]


def test_nodes_for_pods_that_the_autoscaler_invents_are_not_judged():
    web = waiting("web", 8, 60)
    proactive = running({"general": (1, 9)}, "--enable-proactive-scaleup")
    analysis = explain(proactive, pool("general", 1), web, triggered(web, 50, {"general": (1, 9)}))
    assert counts(analysis.scale_ups[0]) == (8, None, None)


def test_small_steps_far_apart_are_no_crawl():
    web = waiting("web", 40, 3000)
    steps = [triggered(web, 2900 - 900 * n, {"general": (1 + n, 2 + n)}) for n in range(4)]
    analysis = explain(running({"general": (1, 5)}), pool("general", 1), web, steps)
    assert len({one.burst for one in analysis.scale_ups}) == 1
    assert not found(analysis, "slow-scale-up")


def test_a_plan_for_the_minimum_size_is_for_no_pod():
    line = 20, "ScaleUpToNodeGroupMinSize: final scale-up plan: [{general 1->2 (max: 9)}]"
    (scale_up,) = explain(
        running({"general": (1, 2)}), pool("general", 1), waiting("web", 1, 60), log=log(line)
    ).scale_ups
    assert counts(scale_up) == (1, None, None)
    assert "minimum" in scale_up.summary


def test_finished_successfully_after_a_rollback_is_not_ready():
    finished = 100, "Scale up in group general finished successfully in 5m0s"
    analysis = explain(
        running({"general": 1}), pool("general", 1), log=log(planned(400, {"general": (1, 3)}), finished)
    )
    assert analysis.scale_ups[0].outcome == "unknown"


def test_a_later_failure_is_not_that_of_a_scale_up_that_was_ready():
    lines = planned(600, {"general": (1, 2)}), planned(300, {"general": (2, 3)})
    failure = said(250, "ScaleUpFailed", "Failed adding 1 nodes to group general due to OutOfResource.x; none")
    analysis = explain(running({"general": 2}), pool("general", 1), pool("general", 1, 550), failure, log=log(*lines))
    assert [one.outcome for one in analysis.scale_ups] == ["ready", "failed"]


def test_events_of_single_groups_make_one_scale_up():
    events = [
        said(30, "ScaledUpGroup", f"Scale-up: group {name} size set to 3 instead of 1 (max: 9)") for name in WORKERS
    ]
    (scale_up,) = explain(
        running(dict.fromkeys(WORKERS, (1, 3)), BALANCED), [pool(name, 1) for name in WORKERS], events
    ).scale_ups
    assert (scale_up.plan, scale_up.requested) == (dict.fromkeys(WORKERS, 2), 6)


def test_a_hidden_autoscaler_that_names_groups_by_url_and_in_its_own_log():
    short = "gke-shop-pool-1a2b-grp"
    url = f"https://www.googleapis.com/compute/v1/projects/p/zones/eu-west-1a/instanceGroups/{short}"
    web = waiting("web", 8, 60)
    decision = {"decision": {"scaleUp": {"increasedMigs": [{"mig": {"name": short}, "requestedNodes": 2}]}}}
    nodes = [
        worker("gke-shop-pool-1a2b-x", "a", labels={"cloud.google.com/gke-nodepool": "pool"}, provider_id="gce://p/z/x")
    ]
    analysis = explain(
        *(running({url: (1, 3)})[1], nodes, bound(waiting("old", 1, 9000, "4")[0], "gke-shop-pool-1a2b-x", 9000), web),
        triggered(web, 50, {url: (1, 3)}),
        log=log((51, json.dumps(decision))),
    )
    (scale_up,) = analysis.scale_ups
    assert (counts(scale_up), scale_up.expander) == ((2, 2, 2), None)
    assert list(scale_up.plan) == [group.name for group in analysis.groups]


def test_memory_is_bounded_and_what_it_drops_is_not_found_again():
    lines = [planned(9000 - 30 * n, {"general": (n + 1, n + 2)}) for n in range(130)]
    events = [removed(3000 - n, f"gone-{n}") for n in range(320)]
    first, second = explain_all([frame(running({"general": 1}), pool("general", 1), events, log=log(*lines))] * 2)
    assert (len(first.scale_ups), len(first.scale_downs)) == (130, 320)
    assert (second.scale_ups, second.scale_downs) == (first.scale_ups[30:], first.scale_downs[20:])


def test_a_low_cap_on_each_scale_up_is_named_as_the_reason_for_a_crawl():
    web = waiting("web", 40, 100)
    analysis = explain(
        running({"general": (1, 9)}, "--max-nodes-per-scaleup=2"),
        *(pool("general", 1), web),
        [triggered(web[8 * n : 8 * n + 8], 80 - 20 * n, {"general": (1 + 2 * n, 3 + 2 * n)}) for n in range(4)],
    )
    (finding,) = found(analysis, "slow-scale-up")
    assert "--max-nodes-per-scaleup allows 2" in finding.summary
    assert finding.fixes[0].summary == "Add the remaining nodes by hand: 2 to general."
    assert finding.waiting.until == when(0)


GPU = {"nvidia.com/gpu": "1"}


@pytest.mark.parametrize(
    ("new_node", "is_bound", "advice"),
    [
        (
            {"taints": [taint("node.cilium.io/agent-not-ready")], "resources": GPU},
            False,
            "--startup-taint=node.cilium.io",
        ),
        ({}, False, "k8s.amazonaws.com/accelerator"),
        ({"resources": GPU}, True, "k8s.amazonaws.com/accelerator"),
    ],
)
def test_a_second_order_while_the_first_node_starts(new_node, is_bound, advice):
    job = waiting("train", 1, 200, requests=GPU)
    analysis = explain(
        running({"gpu": (2, 3)}),
        *(pool("gpu", 1, resources=GPU), worker("new", "gpu", 70, **new_node)),
        bound(job[0], "new", 20) if is_bound else job,
        *(triggered(job, 190, {"gpu": (1, 2)}), triggered(job, 60, {"gpu": (2, 3)})),
    )
    (finding,) = found(analysis, "startup-not-declared")
    assert finding.subject == "gpu"
    assert advice in finding.fixes[0].summary


def test_a_second_order_because_another_pod_took_the_node_raises_nothing():
    job = waiting("train", 1, 200, "3")
    analysis = explain(
        running({"general": (2, 3)}),
        *(pool("general", 1), worker("new", "general", 70), job, bound(waiting("other", 1, 75, "3")[0], "new", 69)),
        *(triggered(job, 190, {"general": (1, 2)}), triggered(job, 60, {"general": (2, 3)})),
    )
    assert [counts(one) for one in analysis.scale_ups] == [(1, 1, 1)] * 2
    assert not causes(analysis) & OURS
