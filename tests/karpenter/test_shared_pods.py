"""A pod that two autoscalers have judged."""

import pytest

from decisions.diagnosis.analysis import GroupFit, Workload
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.review.shared_pods import one_verdict_each


def verdict(cause, fits=True, certainty="likely"):
    groups = (GroupFit(name="group", fits=fits),)
    named = {"namespace": "shop", "kind": "Deployment", "name": "web", "pods": ("web-0",), "summary": ""}
    return Workload(cause=Cause(cause), certainty=Certainty(certainty), groups=groups, **named)


@pytest.mark.parametrize(
    ("kept", "other"),
    [
        (verdict("scale-up-in-progress"), verdict("max-size-reached", certainty="confirmed")),
        (verdict("too-new"), verdict("no-matching-group", False)),
        (verdict("max-size-reached"), verdict("too-new", False)),
        (verdict("max-size-reached"), verdict("scale-up-in-progress", None, "possible")),
        (verdict("pod-too-large", False), verdict("autoscaler-down", False)),
        (verdict("autoscaler-down"), verdict("pod-too-large", False)),
        (verdict("untolerated-taint", False), verdict("no-node-groups", None)),
        (verdict("pod-too-large", False), verdict("pod-unsupported")),
    ],
)
def test_the_autoscaler_that_is_nearest_to_a_node_speaks(kept, other):
    for reviews in ([[kept], [other]], [[other], [kept]]):
        assert [one.cause for one in one_verdict_each(reviews)] == [kept.cause]
