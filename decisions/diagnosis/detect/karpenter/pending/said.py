"""What Karpenter last said about some pods."""

import re
from collections.abc import Iterable
from datetime import timedelta

from decisions.cluster.karpenter import NodeClaim
from decisions.cluster.pods import Pod
from decisions.cluster.times import BEGINNING
from decisions.diagnosis.detect.karpenter.inferred import NOMINATED, REFUSALS, unnamed_words
from decisions.diagnosis.karpenter_context import KarpenterContext
from decisions.karpenter.messages import KarpenterMessage

# An event is repeated every five minutes, and a log line in every run.
_HOLDS = {"event": timedelta(minutes=11), "log": timedelta(minutes=2)}
_CLAIM = re.compile(r"nodeclaim/([\w.-]+)")


def last_word(context: KarpenterContext, pods: Iterable[Pod]) -> KarpenterMessage | None:
    """A nomination or a refusal that still describes the present."""
    shared = context.shared
    said = [
        one
        for pod in pods
        for one in context.karpenter.about(pod.key, NOMINATED, *REFUSALS)
        # A StatefulSet's pod reuses the name of the one before it.
        if not (one.at and pod.created and one.at < pod.created)
        and not (shared.frame.timed and shared.is_older(one.at, _HOLDS[one.source]))
    ]
    return max(said or unnamed_words(context), key=lambda one: one.at or BEGINNING, default=None)


def refusal_in(said: KarpenterMessage | None) -> KarpenterMessage | None:
    return said if said and said.reason in REFUSALS else None


def nominated_claim(context: KarpenterContext, said: KarpenterMessage | None) -> NodeClaim | None:
    named = _CLAIM.search(said.text) if said and said.reason == NOMINATED else None
    claim = context.cluster.node_claims.get(named[1]) if named else None
    return claim if claim and not claim.metadata.deletion_timestamp else None


def nominated_pool(said: KarpenterMessage) -> str | None:
    named = _CLAIM.search(said.text)
    return named[1].rpartition("-")[0] if named else None
