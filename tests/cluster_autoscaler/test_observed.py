from pathlib import Path

import msgspec
import pytest

from decisions.cluster.errors import InputError
from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.observed import MessageHistory, observe
from tests.cluster_autoscaler.builders import (
    START,
    at,
    autoscaler_pod,
    cluster_of,
    event,
    good_loop,
    line,
    node,
    seen,
    status,
)

REFUSAL = "pod didn't trigger scale-up: 1 Insufficient cpu"
PLAN = "Final scale-up plan: [{web 1->3 (max: 9)}]"


def test_a_repeated_message_is_kept_once_across_frames():
    _, first = seen(log=[line(-20, "Pod shop/api is unschedulable"), line(-10, "Pod shop/api is unschedulable")])
    _, second = seen(now=10, log=[line(5, "Pod shop/api is unschedulable")], previous=first)
    _, again = seen(now=10, log=[line(5, "Pod shop/api is unschedulable")], previous=second)
    (said,) = second.about_pod("shop", "api")
    assert (said.first_said, said.at, said.repeats) == (at(-20), at(5), 3)
    assert again.history == second.history
    assert second.about_pod("other", "api") == []


def test_an_event_and_its_echo_are_one_message():
    echo = 'Event(v1.ObjectReference{Kind:"Pod", Namespace:"shop", Name:"api", UID:"u"}): type: \'Normal\' reason: '
    log = [line(-0.5, f"{echo}'NotTriggerScaleUp' {REFUSAL}")]
    _, autoscaler = seen(event(-1, "NotTriggerScaleUp", REFUSAL, "Pod", "api"), log=log)
    assert [said.repeats for said in autoscaler.of_kind(Kind.NOT_TRIGGERED)] == [1]


def test_plans_are_each_kept_for_hours_and_the_rest_for_minutes():
    _, first = seen(log=[line(-20, PLAN), line(-10, PLAN), *good_loop(0)])
    _, later = seen(now=3600, log=[], previous=first)
    assert [said.kind for said in later.messages] == [Kind.PLAN, Kind.PLAN] and len(later.about_group("web")) == 2
    assert seen(now=7 * 3600, log=[], previous=later)[1].messages == []


def test_the_history_of_a_steady_thousand_nodes_is_small_and_can_be_stored():
    autoscaler, sizes = None, []
    for second in range(0, 50, 10):
        busy = (f"Node node-{n} is not suitable for removal - cpu utilization too big (0.7)" for n in range(1000))
        _, autoscaler = seen(
            now=second, log=[*good_loop(second), *(line(second, text) for text in busy)], previous=autoscaler
        )
        sizes.append(len(msgspec.json.encode(autoscaler.history)))
    assert max(sizes) < 40_000 and autoscaler.about_node("node-0")
    assert msgspec.json.decode(msgspec.json.encode(autoscaler.history), type=MessageHistory) == autoscaler.history


@pytest.mark.parametrize(
    ("objects", "stated", "own", "modelled", "noted"),
    [
        ([autoscaler_pod()], "1.21.1", "1.21.1", "1.21.1", False),
        ([autoscaler_pod(), node(kubelet="v1.27.1")], None, "1.30.5", "1.30.5", False),
        ([node(kubelet="v1.27.1-eks")], None, "None", "1.27", True),
        ([], None, "None", "1.36", True),
        ([], "0.5.2", "0.5.2", "1.20.0", True),
    ],
)
def test_whose_rules_are_followed(objects, stated, own, modelled, noted):
    autoscaler = observe(cluster_of(*objects), None, None, START, MessageHistory(), stated)
    assert (str(autoscaler.version), str(autoscaler.behaviour.version), bool(autoscaler.version_note)) == (
        own,
        modelled,
        noted,
    )


def test_a_version_that_is_none_is_refused():
    with pytest.raises(InputError, match="'new' is not an autoscaler version"):
        observe(cluster_of(), None, None, START, MessageHistory(), "new")


def test_logged_flags_are_remembered_and_fill_in_variables():
    log = [line(0, 'FLAG: --nodes="[1:5:a 0:2:b]"'), line(0, 'FLAG: --expander="priority"')]
    _, later = seen(now=86400, log=[], previous=seen(log=[*log, line(0, "Cluster Autoscaler 1.28.7")])[1])
    assert (later.managed_groups, str(later.version)) == ({"a", "b"}, "1.28.7")
    assert seen(autoscaler_pod("--expander=$(CHOICE)"), log=log)[1].flags.text("expander") == "priority"


def test_a_log_at_verbosity_one():
    _, autoscaler = seen(log=(Path(__file__).parent / "verbosity-1.log").read_text().splitlines())
    assert (autoscaler.verbosity, str(autoscaler.version), autoscaler.last_loop) == (1, "1.30.5", at(-7.209988))
    assert (autoscaler.managed_groups, autoscaler.named_groups) == (None, {"web", "batch"})
    assert autoscaler.latest(Kind.PLAN).plan[0].added == 2


def test_no_groups_is_not_the_same_as_unknown_groups():
    assert seen(status(0, group=None))[1].managed_groups == set()
    assert seen(log=[line(0, "Regenerating instance to ASG map for ASG names: []")])[1].managed_groups is None


def test_the_log_around_a_pod():
    log = [line(0, f"other {n}") for n in range(9)]
    log[4] = line(0, "Pod shop/api is unschedulable")
    shown = seen(log=log)[1].log_around(["api"], context=1)
    assert [(record.raw, about) for record, about in shown] == [(log[3], False), (log[4], True), (log[5], False)]
