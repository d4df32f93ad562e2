"""What one frame and the frames before it show of Karpenter."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cached_property

from msgspec import Struct, field
from msgspec.structs import replace

from decisions.cluster.state import ClusterState
from decisions.cluster.times import BEGINNING
from decisions.karpenter.installation import KarpenterInstallation, find_karpenter
from decisions.karpenter.messages import KarpenterMessage, from_events
from decisions.karpenter.metrics import KarpenterMetrics, read_karpenter_metrics
from decisions.karpenter.settings import KarpenterSettings, settings_from
from decisions.karpenter.versions import features_of, parse_karpenter_version

_REMEMBERED_FOR = timedelta(hours=1)
_MOST_REMEMBERED = 300


class ObservedKarpenter(Struct, frozen=True, dict=True):
    settings: KarpenterSettings
    messages: Sequence[KarpenterMessage]
    """Oldest first, each repeated one once. They reach back into earlier frames, so mind their times."""
    log: Sequence[KarpenterMessage] | None
    """This frame's records, repeats included. None when no log was read."""
    metrics: str | None
    now: datetime | None
    installation: KarpenterInstallation = field(default_factory=KarpenterInstallation)
    measured: KarpenterMetrics = field(default_factory=KarpenterMetrics)
    """What `metrics` says."""

    def is_in_use(self, cluster: ClusterState) -> bool:
        """False when all that shows of it may be left over: node classes, or a Deployment without pods."""
        return any((cluster.node_pools, cluster.node_claims, self.installation.replicas.pods, self.messages))

    def about(self, subject: str, *reasons: str) -> list[KarpenterMessage]:
        """`subject` is a pod's key, or the name of a node, a NodeClaim or a NodePool."""
        return [said for said in self._by_subject.get(subject, ()) if not reasons or said.reason in reasons]

    def with_reason(self, *reasons: str) -> list[KarpenterMessage]:
        return [said for said in self.messages if said.reason in reasons]

    @property
    def history(self) -> tuple[KarpenterMessage, ...]:
        """To pass to the next `observe_karpenter`. What is said of a pod is said again, and events are listed again."""
        since = self.now - _REMEMBERED_FOR if self.now else BEGINNING
        kept = [said for said in self.messages if said.source == "log" and not said.pod and said.at and said.at > since]
        return tuple(replace(said, raw="") for said in kept[-_MOST_REMEMBERED:])

    @cached_property
    def _by_subject(self) -> dict[str, list[KarpenterMessage]]:
        found = defaultdict(list)
        for said in self.messages:
            for subject in {said.pod, said.node, said.claim, said.pool} - {""}:
                found[subject].append(said)
        return found


def observe_karpenter(
    cluster: ClusterState,
    log: Sequence[KarpenterMessage] | None,
    metrics: str | None,
    now: datetime | None,
    history: Sequence[KarpenterMessage] = (),
    *,
    is_pasted: bool = False,
) -> ObservedKarpenter | None:
    """None when the evidence has no sign of Karpenter. `is_pasted` when a paste shows parts of its objects."""
    said = sorted((*history, *from_events(cluster.events), *(log or ())), key=lambda one: one.at or BEGINNING)
    installation = find_karpenter(cluster)
    has_objects = cluster.node_pools or cluster.node_claims or cluster.node_classes or installation.is_found
    if not (has_objects or said or metrics or is_pasted):
        return None
    latest = {(one.source, one.reason, one.text, one.pod, one.node, one.claim, one.pool): one for one in said}
    messages = sorted(latest.values(), key=lambda one: one.at or BEGINNING)
    measured = read_karpenter_metrics(metrics or "")
    installation = installation.with_version(parse_karpenter_version(measured.version))
    settings = settings_from(installation.given, features_of(installation.version))
    return ObservedKarpenter(settings, messages, log, metrics, now, installation, measured)
