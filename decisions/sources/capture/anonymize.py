"""A frame that is fit for a public bug report, and gives the same causes.

Every text field is treated as a name unless it is listed here, so a field that is added later cannot leak.
"""

from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.controllers import Strategy
from decisions.cluster.devices import Cel
from decisions.cluster.events import Event
from decisions.cluster.karpenter import Conditions
from decisions.cluster.nodes import Taint
from decisions.cluster.pods import PodTemplate
from decisions.cluster.prices import PriceList
from decisions.cluster.process import Process
from decisions.cluster.scalers import ReplicaScaler
from decisions.cluster.settings import AutoscalerData
from decisions.cluster.state import ClusterObject, ClusterState
from decisions.cluster_autoscaler.flags import parse_command
from decisions.cluster_autoscaler.observed import MessageHistory, observe
from decisions.cluster_autoscaler.simulator.cluster import build_cluster
from decisions.cluster_autoscaler.simulator.expanders import priority
from decisions.cluster_autoscaler.versions import parse_version
from decisions.diagnosis.frame import Frame, Gap, Source
from decisions.karpenter.messages import is_from_karpenter
from decisions.providers.aws.replies import InstanceType, LaunchData
from decisions.providers.aws.userdata import kubelet_settings, user_data_for
from decisions.sources.capture.karpenter import KarpenterWords
from decisions.sources.capture.messages import Messages
from decisions.sources.capture.pseudonyms import Pseudonyms
from decisions.sources.capture.vocabulary import PROSE, RESOURCES

# Fields whose values Kubernetes or AWS chooses from a fixed set.
_ENUMERATIONS = frozenset(
    {
        *("effect", "operator", "protocol", "phase", "status", "medium", "access_modes", "volume_mode", "version"),
        *("volume_binding_mode", "when_unsatisfiable", "node_affinity_policy", "node_taints_policy", "restart_policy"),
        *("preemption_policy", "lifecycle_state", "status_code", "process_name", "capacity_type", "market_type"),
        *("supported_architectures", "accelerator_types", "accelerator_manufacturers", "allocation_mode"),
        *("api_version", "consolidation_policy", "consolidate_after", "expire_after", "reasons", "ami_family"),
        *("instance_store_policy", "schedule", "device_name", "min_available", "max_unavailable"),
    }
)
_AMOUNTS = frozenset(
    {
        *("requests", "limits", "capacity", "allocatable", "overhead", "resources", "kube_reserved", "system_reserved"),
        *("default", "default_request", "max", "min"),
    }
)
_SENTENCES = frozenset(
    {"kind", "type", "reason", "message", "description", "cause", "status_message", "failure_message", "error_message"}
)


class Anonymizer:
    """Use one for all the frames of a capture, so that they agree on the new names."""

    def __init__(self, salt: bytes | None = None) -> None:
        self._pseudonyms = Pseudonyms(salt)
        self._messages = Messages(self._pseudonyms)
        self._karpenter = KarpenterWords(self._pseudonyms)
        self._pod_templates: dict[PodTemplate, PodTemplate] = {}
        self._priorities: str | None = None

    def frame(self, frame: Frame) -> Frame:
        self._pod_templates.clear()
        self._priorities = self._priorities_by_name(frame)
        objects = [self._value(item) for item in frame.cluster.objects() if _is_known(item)]
        log, spoiled = self._messages.log(frame.log) if frame.log is not None else (None, 0)
        # A gap's own text quotes names and errors.
        named = "The original capture names a gap in its {} evidence."
        unworded = (replace(gap, text=named.format(gap.source), command=None) for gap in frame.gaps)
        gaps = list(dict.fromkeys(unworded))
        if spoiled:
            gaps.append(Gap(Source.LOG, f"Anonymising dropped {spoiled} recognised log records. See the original."))
        return Frame(
            at=frame.at,
            cluster=ClusterState(objects, frame.cluster.listed),
            log=log,
            metrics=self._messages.metrics(frame.metrics) if frame.metrics else None,
            replies=self._value(frame.replies),
            gaps=tuple(gaps),
            server_version=frame.server_version and self._pseudonyms.name(frame.server_version),
            karpenter_log=frame.karpenter_log and self._karpenter.log(frame.karpenter_log),
            karpenter_metrics=self._karpenter.metrics(frame.karpenter_metrics),
            prices=frame.prices and self._prices(frame.prices),
        )

    def _value(self, value: Any, field: str = "") -> Any:
        if isinstance(value, Struct):
            return self._struct(value)
        if isinstance(value, tuple):
            return tuple(self._value(item, field) for item in value)
        if isinstance(value, dict):
            name = self._pseudonyms.name
            if field in _AMOUNTS:
                return {key if key in RESOURCES else name(key): amount for key, amount in value.items()}
            return {name(key): self._value(item, field) for key, item in value.items()}
        if not isinstance(value, str) or not value or field in _ENUMERATIONS:
            return value
        if field == "image":
            return ""
        return self._messages.message(value) if field in _SENTENCES else self._pseudonyms.name(value)

    def _struct(self, item: Struct) -> Any:
        match item:
            case PodTemplate():
                if item not in self._pod_templates:
                    self._pod_templates[item] = self._fields(item)
                return self._pod_templates[item]
            case ReplicaScaler():
                # A pause is kept as the bounds that it sets, since the annotation's number would be renamed.
                bounds = {"min_replica_count": item.least, "max_replica_count": item.most}
                spec = replace(item.spec, **bounds) if item.kind == "ScaledObject" else item.spec
                return self._fields(replace(item, spec=spec, metadata=replace(item.metadata, annotations={})))
            case Strategy():
                return item
            case Cel():
                return self._selector(item)
            case Process():
                return self._process(item)
            case AutoscalerData():
                return AutoscalerData(
                    item.status and self._messages.status(item.status), item.priorities and self._priorities
                )
            case LaunchData():
                return replace(self._fields(replace(item, user_data="")), user_data=self._user_data(item.user_data))
            case InstanceType():
                # The rest is AWS's public description of it.
                return replace(item, name=self._pseudonyms.name(item.name))
        return self._with_karpenters_words(item, self._fields(item))

    def _with_karpenters_words(self, item: Struct, renamed: Any) -> Any:
        message = self._karpenter.message
        if isinstance(item, Event) and is_from_karpenter(item):
            return replace(renamed, message=message(item.message))
        if isinstance(item, Conditions):
            pairs = zip(item.conditions, renamed.conditions, strict=True)
            return replace(renamed, conditions=tuple(replace(new, message=message(old.message)) for old, new in pairs))
        return renamed

    def _prices(self, prices: PriceList) -> PriceList:
        return replace(prices, hourly=self._value(prices.hourly), spot=self._value(prices.spot))

    def _fields(self, item: Any) -> Any:
        return type(item)(**{name: self._value(getattr(item, name), name) for name in item.__struct_fields__})

    def _selector(self, selector: Cel) -> Cel:
        """Keeps the driver that it requires, and whether it tests more."""
        if selector.driver is None:
            return Cel("true")
        test = f'device.driver == "{self._pseudonyms.name(selector.driver)}"'
        return Cel(test if selector.tests_only_driver else f"{test} && true")

    def _process(self, process: Process) -> Process:
        """Only its flags: the command may be a script."""
        if process.is_karpenter:
            name, status = self._value(process.name), self._value(process.status)
            return replace(self._karpenter.process(process), name=name, status=status)
        flags = parse_command(process.command + process.args)
        words = [f"--{flag}={self._messages.flag_value(flag, value)}" for flag in flags for value in flags[flag]]
        version = parse_version(process.image.partition("@")[0].rpartition("/")[2].partition(":")[2])
        renamed: Process = self._fields(replace(process, command=(), args=()))
        image = f"cluster-autoscaler:v{version}" if version else "cluster-autoscaler"
        return replace(renamed, image=image, command=("cluster-autoscaler", *words))

    def _user_data(self, user_data: str) -> str:
        labels, taints = kubelet_settings(user_data)
        # Unlike the API's, an effect in a script can be any text.
        name = self._pseudonyms.name
        renamed = tuple(Taint(name(taint.key), name(taint.value), name(taint.effect)) for taint in taints)
        return user_data_for(self._value(labels), renamed)

    def _priorities_by_name(self, frame: Frame) -> str | None:
        """Its patterns would not match the new names, so each is replaced by the groups that it matches."""
        if not any(config.data.priorities for config in frame.cluster.config_maps):
            return None
        autoscaler = observe(frame.cluster, frame.log, frame.metrics, frame.at, MessageHistory())
        simulation = build_cluster(frame.cluster, frame.cloud, autoscaler, frame.at)
        ranks: dict[int, list[str]] = {}
        for group in simulation.groups:
            if (rank := priority(group, simulation)) is not None:
                ranks.setdefault(rank, []).append(f"^{self._pseudonyms.name(group).replace('.', '[.]')}$")
        lines = (f"{rank}: {msgspec.json.encode(patterns).decode()}\n" for rank, patterns in ranks.items())
        return "".join(lines) or "{}"


def _is_known(item: ClusterObject) -> bool:
    return not isinstance(item, Event) or not item.reason or item.reason.lower() in PROSE
