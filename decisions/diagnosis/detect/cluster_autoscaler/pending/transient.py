"""Detects short states of a healthy cluster, in which a pod fits no known node and will still get one."""

from collections.abc import Sequence
from datetime import timedelta

from decisions.cluster.names import GPU_KEYS
from decisions.cluster.pods import Pod
from decisions.cluster_autoscaler.messages.types import short_name
from decisions.cluster_autoscaler.simulator.limits import node_limit
from decisions.cluster_autoscaler.simulator.loop import place_pods
from decisions.diagnosis.causes.scale_up_in_progress import ScaleUpInProgress, Stage
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.pod_group import PodGroup, pending_since
from decisions.diagnosis.detect.cluster_autoscaler.pending.upcoming import GRACE_PERIOD
from decisions.diagnosis.detect.cluster_autoscaler.simulated.stale_template import has_transient_taint, is_starting_up
from decisions.diagnosis.detect.cluster_autoscaler.simulated.trial import Trial, run_trial
from decisions.diagnosis.detection import Detection
from decisions.scheduler.filters.failure import Constraint

_LONGEST_TERMINATION = timedelta(minutes=5)


def room_of_ending_pods(context: AnalysisContext, pods: Sequence[Pod]) -> dict[str, str]:
    """The node that each new pod fits once terminating pods are gone, as in a rolling update."""
    now, snapshot = context.autoscaler.now, context.simulation.snapshot
    fresh = [pod for pod in pods if _is_fresh(pod, context)]
    if not fresh or now is None:
        return {}
    ending = [
        (snapshot.pod_info(pod.pod_template), node_info)
        for pod in context.cluster.pods.values()
        if pod.deleted and -GRACE_PERIOD < pod.deleted - now < _LONGEST_TERMINATION and not pod.is_finished
        if (node_info := snapshot.node_infos.get(pod.node_name))
    ]
    if not ending:
        return {}
    with snapshot.fork():
        for pod_info, node_info in ending:
            if node_info.residents.get(pod_info):
                snapshot.place(pod_info, node_info, -1)
        vacated = {node_info for _, node_info in ending}
        node_infos = [node_info for node_info in context.open_nodes if node_info in vacated]
        return {
            pod.key: node_info.name
            for pod in fresh
            for node_info in place_pods(snapshot, pod.pod_template, 1, node_infos)
        }


def behind_ending_pod(pod_group: PodGroup) -> Detection | None:
    if pod_group.vacancy is None:
        return None
    return ScaleUpInProgress(stage=Stage.POD_TERMINATING, nodes=(pod_group.vacancy,))


def on_starting_node(pod_group: PodGroup) -> Detection | None:
    """The group's only nodes are new, and still lack their device plugin or carry a start-up taint."""
    context = pod_group.context
    asked = {short_name(step.group) for trigger in pod_group.recent.triggers for step in trigger.plan}
    for group in context.simulation.groups.values():
        template, failures = group.template, pod_group.grid.get(group.name)
        if not (template and failures and all(is_starting_up(failure, template, context) for failure in failures)):
            continue
        lacks = [failure.key for failure in failures if failure.rule is Constraint.RESOURCE]
        if lacks and short_name(group.name) not in asked and template.labels.keys().isdisjoint(GPU_KEYS):
            continue
        return ScaleUpInProgress(
            certainty=Certainty.POSSIBLE,
            suspects=(Cause.TEMPLATE_TOO_GENEROUS if lacks else Cause.STALE_TEMPLATE,),
            stage=Stage.RESOURCE_STARTING if lacks else Stage.TAINT_STARTING,
            groups=(group.name,),
            nodes=(template.node.name,),
            keys=tuple(lacks) or (str(failures[0].subject),),
        )
    return None


def on_uncertain_template(pod_group: PodGroup) -> Detection | None:
    """The autoscaler has not declined the pods, and may hold a template that is not the re-run's."""
    context = pod_group.context
    if pod_group.recent.decline:
        return None
    is_new = not context.is_older(pod_group.since, GRACE_PERIOD)
    groups = [group for group in context.simulation.groups.values() if group.managed is not False and not group.paused]
    for group in groups if is_new else ():
        trials = (Trial(pod_group.pod_template, group, variant) for variant in group.variants)
        if pod_group.blocked[group.name] is None and any(not run_trial(context, trial).failures for trial in trials):
            return _possibly(Stage.FITS_SOME_NODES, [group.name])
        failures = pod_group.grid.get(group.name)
        if pod_group.blocked[group.name] is None and failures and all(map(has_transient_taint, failures)):
            return _possibly(Stage.TEMPORARY_TAINT, [group.name], str(failures[0].subject))
    if any(failure.rule is Constraint.CLAIM for failures in pod_group.grid.values() for failure in failures):
        return None
    unseen = [group for group in groups if group.template is None]
    if growing := [group.name for group in unseen if group.upcoming]:
        return _possibly(Stage.TEMPLATE_UNKNOWN, growing)
    idle, limit = [group.name for group in unseen if group.headroom != 0], node_limit(context.simulation)
    if idle and (limit is None or limit.nodes_left) and all(_is_fresh(pod, context) for pod in pod_group.pods):
        return _possibly(Stage.UNANSWERED, idle)
    return None


def _possibly(stage: Stage, groups: list[str], key: str = "") -> Detection:
    return ScaleUpInProgress(
        certainty=Certainty.POSSIBLE, stage=stage, groups=tuple(groups), keys=(key,) if key else ()
    )


def _is_fresh(pod: Pod, context: AnalysisContext) -> bool:
    age = context.age(pending_since(pod)) if context.frame.timed else None
    return age is not None and age <= GRACE_PERIOD
