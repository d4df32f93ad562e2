"""Required anti-affinity rules out a new node: through a copied label, a DaemonSet, or because all is taken."""

from collections.abc import Iterator

from msgspec.structs import replace

from decisions.cluster import names
from decisions.cluster.pods import PodTemplate
from decisions.cluster.podspec import PodAffinityTerm
from decisions.cluster.selectors import LabelSelector, Requirement, Requirements
from decisions.diagnosis.causes.anti_affinity_copied_label import AntiAffinityCopiedLabel, names_a_node
from decisions.diagnosis.causes.anti_affinity_daemonset import AntiAffinityDaemonSet
from decisions.diagnosis.causes.anti_affinity_unmet import AntiAffinityUnmet
from decisions.diagnosis.changes.actions import ChangeNodes, PatchPod
from decisions.diagnosis.detect.cluster_autoscaler.simulated.labels import templates_of
from decisions.diagnosis.detect.cluster_autoscaler.simulated.multi_zone import zone_suspects
from decisions.diagnosis.detect.cluster_autoscaler.simulated.trial import FailedTrial, Obstacle
from decisions.diagnosis.detect.daemonset_pod import daemonset_name
from decisions.scheduler.filters.failure import Constraint, Failure
from decisions.scheduler.filters.node_affinity import selector_of
from decisions.scheduler.terms import Term, resolve

_REPELLING = (Constraint.ANTI_AFFINITY, Constraint.EXISTING_ANTI_AFFINITY)
_DISTINCTIVE_LENGTH = 8


def copied_label(failed: FailedTrial) -> Obstacle | None:
    trial = failed.trial
    template = trial.template
    keys = (failure.key for failure in failed.of(*_REPELLING, Constraint.SPREAD_SKEW))
    key = next((key for key in keys if key not in template.own_keys and _is_per_node(key, failed)), None)
    if key is None:
        return None
    others = (name for failure in failed.of(Constraint.EXISTING_ANTI_AFFINITY) for name in _owners(failure, failed))
    found = AntiAffinityCopiedLabel(on=failed.on, key=key, node=template.node.name, other_workloads=tuple(others))
    return Obstacle(found, trial.with_template(replace(template, own_keys=(*template.own_keys, key))))


def daemonset_matched(failed: FailedTrial) -> Obstacle | None:
    trial, snapshot = failed.trial, failed.context.simulation.snapshot
    if not failed.of(*_REPELLING):
        return None
    for place, term in enumerate(snapshot.pod_info(trial.pod_template).anti_affinity):
        daemons = [pod_template for pod_template in trial.template.pods if term.selection.selects(pod_template)]
        if daemons and term.key in trial.template.labels:
            return _narrow(failed, place, term, daemons)
    for daemon in trial.template.pods:
        if any(term.selection.selects(trial.pod_template) for term in snapshot.pod_info(daemon).anti_affinity):
            found = AntiAffinityDaemonSet(on=failed.on, daemonsets=(daemonset_name(daemon),))
            return Obstacle(found, trial.after(ChangeNodes(without_daemonsets=found.daemonsets)))
    return None


def all_taken(failed: FailedTrial) -> Obstacle | None:
    failures = failed.of(*_REPELLING)
    if not failures or not isinstance(term := failures[0].subject, Term):
        return None
    is_own = failures[0].rule is Constraint.ANTI_AFFINITY
    found = AntiAffinityUnmet(
        on=failed.on,
        suspects=zone_suspects(failed),
        term=term,
        is_own=is_own,
        owners=() if is_own else tuple(_owners(failures[0], failed)),
        taken=tuple(_reached(failed, term.key)),
        keys=tuple(failure.key for failure in failures),
        is_rolling_out=_is_rolling_out(failed),
    )
    return Obstacle(found, failed.trial.after(found.new_domain))


def _reached(failed: FailedTrial, key: str) -> list[str]:
    selector = selector_of(failed.trial.spec)
    templates = (failed.trial.template, *templates_of(failed.context.simulation.groups.values()))
    labels = (template.labels for template in templates)
    return sorted({own[key] for own in labels if key in own and (selector is None or selector.matches("", own))})


def _is_rolling_out(failed: FailedTrial) -> bool:
    own, cluster = failed.trial.pod_template, failed.context.cluster
    placed = (
        info.pod_template for info, nodes in failed.context.simulation.snapshot.topology.nodes_of.items() if nodes
    )
    older = (other for other in placed if other.namespace == own.namespace and other.owner != own.owner)
    workload = cluster.workload_of(own)
    return workload[0] == "Deployment" and any(cluster.workload_of(other) == workload for other in older)


def _narrow(failed: FailedTrial, place: int, term: Term, daemons: list[PodTemplate]) -> Obstacle:
    trial, snapshot = failed.trial, failed.context.simulation.snapshot
    daemonsets, anti = tuple(sorted(set(map(daemonset_name, daemons)))), trial.spec.affinity.pod_anti_affinity
    found = AntiAffinityDaemonSet(on=failed.on, avoids=term.selection.requirements, daemonsets=daemonsets)
    for added, narrower in _narrowings(anti.required[place], daemons):
        selection = resolve(narrower, trial.pod_template, snapshot.cluster, snapshot.features).selection
        if not any(map(selection.selects, daemons)):
            narrowed = replace(anti, required=(*anti.required[:place], narrower, *anti.required[place + 1 :]))
            spec = replace(trial.spec, affinity=replace(trial.spec.affinity, pod_anti_affinity=narrowed))
            return Obstacle(replace(found, narrowed=spec, added=added), trial.after(PatchPod(trial.spec, spec)))
    return Obstacle(found, trial.after(ChangeNodes(without_daemonsets=daemonsets)))


def _narrowings(term: PodAffinityTerm, daemons: list[PodTemplate]) -> Iterator[tuple[Requirements, PodAffinityTerm]]:
    """Those that best keep the term's purpose come first."""
    selector = term.label_selector or LabelSelector()

    def adding(*extra: Requirement) -> tuple[Requirements, PodAffinityTerm]:
        narrower = replace(selector, match_expressions=selector.match_expressions + extra)
        return extra, replace(term, label_selector=narrower)

    for requirement in selector.match_expressions:
        if requirement.operator == "NotIn":
            yield adding(Requirement(requirement.key, "Exists"))
    excluded: dict[str, set[str]] = {}
    for daemon in daemons:
        key = next(
            (key for key in ("app.kubernetes.io/name", "app", "k8s-app", "name", "component") if key in daemon.labels),
            "",
        )
        excluded.setdefault(key, set()).add(daemon.labels.get(key, ""))
    if "" not in excluded:
        yield adding(*(Requirement(key, "NotIn", tuple(sorted(values))) for key, values in sorted(excluded.items())))
    yield (), replace(term, namespaces=(), namespace_selector=None)


def _is_per_node(key: str, failed: FailedTrial) -> bool:
    if key in names.ZONE_KEYS or key not in failed.trial.template.labels:
        return False
    nodes = [node for node in failed.context.cluster.nodes.values() if key in node.labels]
    if len({node.labels[key] for node in nodes}) < len(nodes):
        return False
    siblings = [node for node in failed.trial.group.nodes if key in node.labels]
    if names_a_node(key) or len({node.zone for node in siblings}) < len(siblings):
        return True
    own_names = ((node, (node.name.partition(".")[0], node.spec.provider_id.rpartition("/")[2])) for node in nodes)
    return any(
        name == node.labels[key] or (len(name) >= _DISTINCTIVE_LENGTH and name.removeprefix("i-") in node.labels[key])
        for node, own in own_names
        for name in (node.name, *own)
    )


def _owners(failure: Failure, failed: FailedTrial) -> list[str]:
    """The other workloads whose running pods have the term."""
    nodes_of, own = failed.context.simulation.snapshot.topology.nodes_of, failed.trial.pod_template.owner
    pod_templates = [
        pod_info.pod_template
        for pod_info, node_infos in nodes_of.items()
        if node_infos and failure.subject in pod_info.anti_affinity
    ]
    cluster = failed.context.cluster
    return sorted(
        {
            f"{pod_template.namespace}/{cluster.workload_of(pod_template, 'a bare pod')[1]}"
            for pod_template in pod_templates
            if pod_template.owner != own
        }
    )
