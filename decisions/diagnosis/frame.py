"""One moment's evidence. A live collection, a captured folder and a paste all become Frames."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property

from msgspec import Struct, field
from msgspec.structs import replace

from decisions.cluster.cloud import CloudState
from decisions.cluster.declared import DeclaredGroup
from decisions.cluster.nodes import Node
from decisions.cluster.pods import Pod
from decisions.cluster.prices import PriceList, PriceSource
from decisions.cluster.state import ClusterState
from decisions.cluster_autoscaler.log import LogRecord
from decisions.diagnosis.codes import AutoscalerKind
from decisions.diagnosis.fragments import Fragments
from decisions.karpenter.messages import KarpenterMessage
from decisions.providers.aws.replies import AwsReplies
from decisions.providers.machine_groups import cloud_of

NO_DATE = datetime(2000, 7, 2, 12, tzinfo=UTC)
"""Stands in when the text has no date: the middle of a leap year that came before any cluster."""


class Source(StrEnum):
    CLUSTER = "cluster"
    EVENTS = "events"
    STATUS = "status"
    LOG = "log"
    METRICS = "metrics"
    CLOUD = "cloud"


class Gap(Struct, frozen=True):
    """Evidence that a source could not get. `text` says what is missing and how to close the gap."""

    source: Source
    text: str
    command: str | None = None
    """Its output would show more. With it, `text` has no full stop."""
    for_forecasts: bool = False
    """Only risks and what-if need this evidence, so the analysis does not show the gap."""
    autoscaler: AutoscalerKind = "cluster-autoscaler"
    """For a gap in a log: whose log it is."""


class Frame(Struct, frozen=True, dict=True):
    at: datetime | None
    """None only for text that holds no time at all."""
    cluster: ClusterState = field(default_factory=ClusterState)
    log: tuple[LogRecord, ...] | None = None
    """The records since the frame before, oldest first. None when no log was read; empty when it was silent."""
    metrics: str | None = None
    replies: AwsReplies = field(default_factory=AwsReplies)
    """As captures and snapshots store them. The analysis reads `cloud`."""
    gaps: tuple[Gap, ...] = ()
    timed: bool = True
    """False for loose files, where `at` is only the newest time in them and ages are lower bounds."""
    server_version: str | None = None
    templates: Mapping[str, tuple[Node, tuple[Pod, ...]]] = {}
    """The autoscaler's own template of each group, with the pods on it, from /snapshotz."""
    unrecognised: tuple[str, ...] = ()
    """Lines that no reader knew, verbatim."""
    is_partial: bool = False
    """True when no listing of pods was read, as for most pastes. `cluster` then holds only some objects, whatever
    `cluster.listed` says: a pod, node or DaemonSet that is missing from it may well exist."""
    fragments: Fragments = field(default_factory=Fragments)
    karpenter_log: tuple[KarpenterMessage, ...] | None = None
    """As `log`."""
    karpenter_metrics: str | None = None
    prices: PriceList | None = None
    price_source: PriceSource = "file"

    @property
    def dated(self) -> bool:
        """False when the text has ages or log headers but no date. Its times then give order and duration alone."""
        return self.at is None or self.at.year > NO_DATE.year

    @cached_property
    def cloud(self) -> CloudState:
        return cloud_of(self.replies, self.cluster)

    def has_log_gap(self, autoscaler: AutoscalerKind) -> bool:
        return any(gap.source is Source.LOG and gap.autoscaler == autoscaler for gap in self.gaps)

    def priced(self, configured: Callable[[], PriceList | None]) -> "Frame":
        """Prices that came with the evidence stay."""
        prices = None if self.prices else configured()
        return replace(self, prices=prices, price_source="configuration") if prices else self


class Options(Struct, frozen=True):
    """What the user tells us, over what the evidence says."""

    autoscaler_version: str | None = None
    group_label: str | None = None
    node_groups: tuple[DeclaredGroup, ...] = ()
    kube_context: str = ""
    """Named in each kubectl command, so that a copied command cannot reach another cluster."""


def optional_sources_in(frame: Frame) -> set[Source]:
    """Those that it holds, apart from the listings of objects and events."""
    held = {
        Source.STATUS: any(config.data.status for config in frame.cluster.config_maps),
        Source.LOG: frame.log is not None or frame.karpenter_log is not None,
        Source.METRICS: frame.metrics is not None or frame.karpenter_metrics is not None,
        Source.CLOUD: frame.cloud.has_groups,
    }
    return {source for source, is_held in held.items() if is_held}
