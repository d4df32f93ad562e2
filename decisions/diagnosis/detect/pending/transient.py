"""Moments in a healthy cluster when a pod fits nothing that we can see, and will have a node all the same."""

from collections.abc import Sequence
from datetime import timedelta

from decisions.cluster.names import GPU_KEYS
from decisions.cluster.pods import Pod
from decisions.cluster_autoscaler.messages.types import short_name
from decisions.cluster_autoscaler.simulator.limits import node_limit
from decisions.cluster_autoscaler.simulator.loop import absorb
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context import Scene
from decisions.diagnosis.detect.pending.pod_group import Cohort, pending_since
from decisions.diagnosis.detect.pending.upcoming import PATIENCE, in_progress
from decisions.diagnosis.detect.simulated.stale_template import is_passing, is_starting_up
from decisions.diagnosis.detect.simulated.trial import Trial, meet
from decisions.diagnosis.verdict import Verdict, Waiting
from decisions.diagnosis.words import listed
from decisions.scheduler.filters.failure import Rule

_LONGEST_GOODBYE = timedelta(minutes=5)


def room_of_ending_pods(scene: Scene, pods: Sequence[Pod]) -> dict[str, str]:
    """The node that each new pod fits once terminating pods are gone, as in a rolling update."""
    now, snapshot = scene.witness.now, scene.world.snapshot
    fresh = [pod for pod in pods if _is_fresh(pod, scene)]
    if not fresh or now is None:
        return {}
    ending = [
        (snapshot.demand(pod.shape), host)
        for pod in scene.cluster.pods.values()
        if pod.deleted and -PATIENCE < pod.deleted - now < _LONGEST_GOODBYE and not pod.is_finished
        if (host := snapshot.hosts.get(pod.node_name))
    ]
    if not ending:
        return {}
    with snapshot.fork():
        for demand, host in ending:
            if host.residents.get(demand):
                snapshot.place(demand, host, -1)
        vacated = {host for _, host in ending}
        hosts = [host for host in scene.open_hosts if host in vacated]
        return {pod.key: host.name for pod in fresh for host in absorb(snapshot, pod.shape, 1, hosts)}


def behind_ending_pod(cohort: Cohort) -> Verdict | None:
    if cohort.vacancy is None:
        return None
    return in_progress(f"It fits {cohort.vacancy} once a terminating pod there has ended.", Certainty.LIKELY, None)


def on_starting_node(cohort: Cohort) -> Verdict | None:
    """The group's only nodes are new, and still lack their device plugin or carry a start-up taint."""
    scene = cohort.scene
    asked = {short_name(step.group) for trigger in cohort.word.triggers for step in trigger.plan}
    for group in scene.world.groups.values():
        template, failures = group.template, cohort.grid.get(group.name)
        if not (template and failures and all(is_starting_up(failure, template, scene) for failure in failures)):
            continue
        lacks = [failure.key for failure in failures if failure.rule is Rule.RESOURCE]
        if lacks and short_name(group.name) not in asked and template.labels.keys().isdisjoint(GPU_KEYS):
            continue
        state = f"offers no {listed(lacks)} yet" if lacks else f"still has the taint {failures[0].subject}"
        return Verdict(
            cause=Cause.SCALE_UP_IN_PROGRESS,
            certainty=Certainty.POSSIBLE,
            summary=f"{template.node.name} of {group.name} has just joined, and {state}. This assumes that it is "
            "still starting.",
            suspects=(Cause.TEMPLATE_TOO_GENEROUS if lacks else Cause.STALE_TEMPLATE,),
            waiting=Waiting(helps=True, summary="Drivers and network agents take a few minutes to start."),
        )
    return None


def on_uncertain_template(cohort: Cohort) -> Verdict | None:
    """The autoscaler has not declined the pods, and may hold a template that is not the re-run's."""
    scene = cohort.scene
    if cohort.word.decline:
        return None
    is_new = not scene.is_older(cohort.since, PATIENCE)
    groups = [group for group in scene.world.groups.values() if group.managed is not False and not group.paused]
    for group in groups if is_new else ():
        trials = (Trial(cohort.shape, group, variant) for variant in group.variants)
        if cohort.blocked[group.name] is None and any(not meet(scene, trial).failures for trial in trials):
            summary = f"It fits some nodes of {group.name}. This assumes that the autoscaler copies one of those."
            return in_progress(summary, Certainty.POSSIBLE, None)
        failures = cohort.grid.get(group.name)
        if cohort.blocked[group.name] is None and failures and all(is_passing(one.subject) for one in failures):
            summary = f"It fits {group.name}, assuming that the template lacks the taint {failures[0].subject}."
            return in_progress(summary, Certainty.POSSIBLE, None)
    if any(failure.rule is Rule.CLAIM for failures in cohort.grid.values() for failure in failures):
        return None
    unseen = [group for group in groups if group.template is None]
    if growing := [group.name for group in unseen if group.upcoming]:
        summary = f"Nodes of {listed(growing)} are on the way. Their size is unknown; this assumes that it fits them."
        return in_progress(summary, Certainty.POSSIBLE, None)
    idle, limit = [group.name for group in unseen if group.headroom != 0], node_limit(scene.world)
    if idle and (limit is None or limit.nodes_left) and all(_is_fresh(pod, scene) for pod in cohort.pods):
        summary = (
            f"The autoscaler has not answered yet. This assumes that it fits {listed(idle)}, with no node to go by."
        )
        return in_progress(summary, Certainty.POSSIBLE, None)
    return None


def _is_fresh(pod: Pod, scene: Scene) -> bool:
    age = scene.age(pending_since(pod)) if scene.frame.timed else None
    return age is not None and age <= PATIENCE
