"""Required anti-affinity rules out a new node: through a copied label, a DaemonSet, or because all is taken."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from decisions.cluster import names
from decisions.cluster.pods import PodTemplate
from decisions.cluster.podspec import PodAffinity, PodAffinityTerm, WeightedTerm
from decisions.cluster.selectors import LabelSelector, Requirement
from decisions.cluster_autoscaler.simulator.daemonsets import daemon_key
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detect.simulated.labels import domain_noun, templates_of
from decisions.diagnosis.detect.simulated.multi_zone import zone_suspects
from decisions.diagnosis.detect.simulated.trial import FailedTrial, Obstacle, Proposal, Trial
from decisions.diagnosis.words import listed
from decisions.scheduler.filters.failure import Constraint, Failure
from decisions.scheduler.filters.node_affinity import selector_of
from decisions.scheduler.terms import Term, resolve

_REPELLING = (Constraint.ANTI_AFFINITY, Constraint.EXISTING_ANTI_AFFINITY)
_NAMES_A_NODE = re.compile(
    r"(?:^|[-_./])(?:host|node|instance|machine|server|vm)[-_.]?(?:name|u?u?id)?$", re.IGNORECASE
)
_TELLING_LENGTH = 8


def copied_label(failed: FailedTrial) -> Obstacle | None:
    trial = failed.trial
    template = trial.template
    keys = (failure.key for failure in failed.of(*_REPELLING, Constraint.SPREAD_SKEW))
    key = next((key for key in keys if key not in template.own_keys and _is_per_node(key, failed)), None)
    if key is None:
        return None
    summary = (
        f"Its rules use {key} as their topology key. Each node has its own value of that label, but the template of "
        f"{trial.group.name} keeps the one of {template.node.name} ({template.labels[key]}), so the autoscaler takes "
        "every new node for that one."
    )
    terms = [replace(term, topology_key=names.HOSTNAME) if term.topology_key == key else term for term in _terms(trial)]
    spreads = tuple(
        replace(constraint, topology_key=names.HOSTNAME) if constraint.topology_key == key else constraint
        for constraint in trial.spec.topology_spread_constraints
    )
    rekeyed = _with_terms(trial, terms).with_spec(topology_spread_constraints=spreads)
    others = [name for failure in failed.of(Constraint.EXISTING_ANTI_AFFINITY) for name in _owners(failure, failed)]
    fix = f"Use {names.HOSTNAME} as the topologyKey in place of {key}: the autoscaler renews that label on each copy."
    fix += f" Do the same in {listed(others)}, whose running pods have that rule too." if others else ""
    unique = trial.with_template(replace(template, own_keys=(*template.own_keys, key)))
    return Obstacle(Cause.ANTI_AFFINITY_COPIED_LABEL, summary, unique, (Proposal(fix, rekeyed),))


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
            name = "/".join(daemon_key(daemon))
            summary = f"The DaemonSet {name}, which every new node carries, has an anti-affinity that matches this pod."
            fix = Proposal(f"Narrow the anti-affinity of {name}, or keep it off the nodes of {trial.group.name}.")
            return Obstacle(Cause.ANTI_AFFINITY_DAEMONSET, summary, _without(trial, [daemon]), (fix,))
    return None


def all_taken(failed: FailedTrial) -> Obstacle | None:
    failures, trial = failed.of(*_REPELLING), failed.trial
    if not failures or not isinstance(term := failures[0].subject, Term):
        return None
    key, noun = term.key, domain_noun(term.key)
    reached = _reached(failed, key)
    if failures[0].rule is Constraint.ANTI_AFFINITY:
        rule = f"It must not share a {noun} with {term.selection}"
    else:
        rule = f"{listed(_owners(failures[0], failed)) or 'A running pod'} forbids {term.selection} in its {noun}"
    summary = f"{rule}, and every {noun} where it could get a new node is taken: {listed(reached)}."
    elsewhere = trial.in_new_group(trial.template.with_labels({failure.key: "new-domain" for failure in failures}))
    proposals = [Proposal(f"Add a group like {trial.group.name} in a {noun} that is not in use yet.", elsewhere)]
    strict = [term for term in _terms(trial) if term.topology_key == key]
    if strict:
        anti = trial.spec.affinity.pod_anti_affinity
        kept = tuple(term for term in anti.required if term not in strict)
        relaxed = PodAffinity(kept, anti.preferred + tuple(WeightedTerm(100, term) for term in strict))
        fix = f"Make that anti-affinity preferred, if two may share a {noun}."
        affinity = replace(trial.spec.affinity, pod_anti_affinity=relaxed)
        proposals += [Proposal(fix, trial.with_spec(affinity=affinity)), _fewer_pods(failed)]
    return Obstacle(Cause.ANTI_AFFINITY_UNMET, summary, elsewhere, tuple(proposals), suspects=zone_suspects(failed))


def _reached(failed: FailedTrial, key: str) -> list[str]:
    selector = selector_of(failed.trial.spec)
    templates = (failed.trial.template, *templates_of(failed.context.simulation.groups.values()))
    labels = (template.labels for template in templates)
    return sorted({own[key] for own in labels if key in own and (selector is None or selector.matches("", own))})


def _fewer_pods(failed: FailedTrial) -> Proposal:
    pod_template, cluster = failed.trial.pod_template, failed.context.cluster
    workload = cluster.workload_of(pod_template)
    older = (
        pod_info.pod_template
        for pod_info, node_infos in failed.context.simulation.snapshot.topology.nodes_of.items()
        if node_infos
        and pod_info.pod_template.namespace == pod_template.namespace
        and pod_info.pod_template.owner != pod_template.owner
    )
    if workload[0] == "Deployment" and any(cluster.workload_of(other) == workload for other in older):
        return Proposal("If a rollout is stuck on its own old pods, set maxSurge: 0 and maxUnavailable: 1.", when="now")
    return Proposal("Run fewer replicas, if the workload can spare them.", when="now")


def _narrow(failed: FailedTrial, place: int, term: Term, daemons: list[PodTemplate]) -> Obstacle:
    trial, simulation = failed.trial, failed.context.simulation
    daemon_names = listed(sorted({"/".join(daemon_key(pod_template)) for pod_template in daemons}))
    summary = f"Its anti-affinity avoids {term.selection}. That matches {daemon_names}, which every new node carries."
    if any(requirement.operator == "NotIn" for requirement in term.selection.requirements):
        summary += " NotIn also matches pods that lack the label."
    terms = _terms(trial)
    for how, narrower in _narrowings(terms[place], daemons):
        selection = resolve(narrower, trial.pod_template, simulation.cluster, simulation.behaviour.scheduler).selection
        if not any(map(selection.selects, daemons)):
            fixed = _with_terms(trial, [*terms[:place], narrower, *terms[place + 1 :]])
            return Obstacle(
                Cause.ANTI_AFFINITY_DAEMONSET, summary, fixed, (Proposal(f"Narrow the term: {how}.", fixed),)
            )
    fix = Proposal(f"Narrow the term so that it does not match {daemon_names}.")
    return Obstacle(Cause.ANTI_AFFINITY_DAEMONSET, summary, _without(trial, daemons), (fix,))


def _narrowings(term: PodAffinityTerm, daemons: list[PodTemplate]) -> Iterator[tuple[str, PodAffinityTerm]]:
    """Those that best keep the term's purpose come first."""
    selector = term.label_selector or LabelSelector()

    def adding(*extra: Requirement) -> tuple[str, PodAffinityTerm]:
        narrower = replace(selector, match_expressions=selector.match_expressions + extra)
        return f"add {listed([str(entry) for entry in extra])} to its selector", replace(term, label_selector=narrower)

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
    yield "keep it to the pod's own namespace", replace(term, namespaces=(), namespace_selector=None)


def _is_per_node(key: str, failed: FailedTrial) -> bool:
    if key in names.ZONE_KEYS or key not in failed.trial.template.labels:
        return False
    nodes = [node for node in failed.context.cluster.nodes.values() if key in node.labels]
    if len({node.labels[key] for node in nodes}) < len(nodes):
        return False
    siblings = [node for node in failed.trial.group.nodes if key in node.labels]
    if _NAMES_A_NODE.search(key) or len({node.zone for node in siblings}) < len(siblings):
        return True
    own_names = ((node, (node.name.partition(".")[0], node.spec.provider_id.rpartition("/")[2])) for node in nodes)
    return any(
        name == node.labels[key] or (len(name) >= _TELLING_LENGTH and name.removeprefix("i-") in node.labels[key])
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


def _terms(trial: Trial) -> list[PodAffinityTerm]:
    return list(trial.spec.affinity.pod_anti_affinity.required)


def _with_terms(trial: Trial, terms: list[PodAffinityTerm]) -> Trial:
    anti = replace(trial.spec.affinity.pod_anti_affinity, required=tuple(terms))
    return trial.with_spec(affinity=replace(trial.spec.affinity, pod_anti_affinity=anti))


def _without(trial: Trial, daemons: list[PodTemplate]) -> Trial:
    pods = tuple(pod_template for pod_template in trial.template.pods if pod_template not in daemons)
    return trial.with_template(replace(trial.template, pods=pods))
