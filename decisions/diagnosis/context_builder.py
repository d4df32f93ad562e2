"""Reads what the autoscaler said and builds the simulated cluster, for one frame."""

from msgspec.structs import replace

from decisions.cluster_autoscaler.observed import ObservedAutoscaler, observe
from decisions.cluster_autoscaler.simulator.cluster import build_cluster
from decisions.cluster_autoscaler.simulator.rerun_cache import RerunCache
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.diagnosis.context.analysis_context import AnalysisContext, known_nodes
from decisions.diagnosis.detect.cluster_autoscaler.group_faults import group_fault
from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.memory.memory import Memory
from decisions.karpenter.observed import observe_karpenter


def build_context(frame: Frame, memory: Memory, options: Options, cache: RerunCache | None = None) -> AnalysisContext:
    autoscaler = observe(
        frame.cluster,
        frame.log,
        frame.metrics,
        frame.at,
        memory.history,
        options.autoscaler_version,
        frame.server_version,
        frame.cloud.provider,
    )
    return context_with(autoscaler, frame, memory, options, cache)


def context_with(
    autoscaler: ObservedAutoscaler, frame: Frame, memory: Memory, options: Options, cache: RerunCache | None = None
) -> AnalysisContext:
    fragments = frame.fragments
    is_pasted = frame.is_partial and bool(fragments.conditions or fragments.pools or frame.cluster.node_classes)
    karpenter = observe_karpenter(
        frame.cluster,
        frame.karpenter_log,
        frame.karpenter_metrics,
        frame.at,
        memory.karpenter.messages,
        is_pasted=is_pasted,
    )
    if karpenter and autoscaler.is_seen and not (is_pasted or karpenter.is_in_use(frame.cluster)):
        karpenter = None
    elif karpenter and not autoscaler.is_seen:
        # The groups in a status that is left over are no longer scaled.
        autoscaler = replace(autoscaler, status=None)
    shown = {
        name: NodeTemplate(node, tuple(pod.pod_template for pod in pods), "snapshot")
        for name, (node, pods) in frame.templates.items()
    }
    simulation = build_cluster(
        frame.cluster,
        frame.cloud,
        autoscaler,
        autoscaler.now,
        ages_known=frame.timed,
        last_nodes=memory.last_nodes,
        group_label=options.group_label,
        exact=shown,
        declared=(*frame.cluster.declared_groups, *options.node_groups),
        cache=cache,
    )
    faults = {
        group.name: fault
        for group in simulation.groups.values()
        if group.managed is not False
        and (fault := group_fault(group.name, known_nodes(group, frame), frame, autoscaler))
    }
    simulation = simulation.with_groups(*(replace(simulation.groups[name], paused=True) for name in faults))
    return AnalysisContext(frame, autoscaler, simulation, memory, options, faults, karpenter)
