"""Required anti-affinity rules out a new node: through a copied label, a DaemonSet, or because all is taken."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from decisions.cluster import names
from decisions.cluster.pods import Shape
from decisions.cluster.podspec import PodAffinity, PodAffinityTerm, WeightedTerm
from decisions.cluster.selectors import LabelSelector, Requirement
from decisions.cluster_autoscaler.simulator.daemonsets import daemon_key
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detect.simulated.labels import domain_noun, templates_of
from decisions.diagnosis.detect.simulated.multi_zone import zone_suspects
from decisions.diagnosis.detect.simulated.trial import Obstacles, Proposal, Step, Trial
from decisions.diagnosis.words import listed
from decisions.scheduler.filters.failure import Failure, Rule
from decisions.scheduler.filters.node_affinity import selector_of
from decisions.scheduler.terms import Term, resolve

_REPELLING = (Rule.ANTI_AFFINITY, Rule.EXISTING_ANTI_AFFINITY)
_NAMES_A_NODE = re.compile(
    r"(?:^|[-_./])(?:host|node|instance|machine|server|vm)[-_.]?(?:name|u?u?id)?$", re.IGNORECASE
)
_TELLING_LENGTH = 8


def copied_label(obstacles: Obstacles) -> Step | None:
    trial = obstacles.trial
    template = trial.template
    keys = (failure.key for failure in obstacles.of(*_REPELLING, Rule.SPREAD_SKEW))
    key = next((key for key in keys if key not in template.own_keys and _is_per_node(key, obstacles)), None)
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
    others = [name for failure in obstacles.of(Rule.EXISTING_ANTI_AFFINITY) for name in _owners(failure, obstacles)]
    fix = f"Use {names.HOSTNAME} as the topologyKey in place of {key}: the autoscaler renews that label on each copy."
    fix += f" Do the same in {listed(others)}, whose running pods have that rule too." if others else ""
    unique = trial.with_template(replace(template, own_keys=(*template.own_keys, key)))
    return Step(Cause.ANTI_AFFINITY_COPIED_LABEL, summary, unique, (Proposal(fix, rekeyed),))


def daemonset_matched(obstacles: Obstacles) -> Step | None:
    trial, snapshot = obstacles.trial, obstacles.scene.world.snapshot
    if not obstacles.of(*_REPELLING):
        return None
    for place, term in enumerate(snapshot.demand(trial.shape).anti_affinity):
        daemons = [shape for shape in trial.template.pods if term.selection.selects(shape)]
        if daemons and term.key in trial.template.labels:
            return _narrow(obstacles, place, term, daemons)
    for daemon in trial.template.pods:
        if any(term.selection.selects(trial.shape) for term in snapshot.demand(daemon).anti_affinity):
            name = "/".join(daemon_key(daemon))
            summary = f"The DaemonSet {name}, which every new node carries, has an anti-affinity that matches this pod."
            fix = Proposal(f"Narrow the anti-affinity of {name}, or keep it off the nodes of {trial.group.name}.")
            return Step(Cause.ANTI_AFFINITY_DAEMONSET, summary, _without(trial, [daemon]), (fix,))
    return None


def all_taken(obstacles: Obstacles) -> Step | None:
    failures, trial = obstacles.of(*_REPELLING), obstacles.trial
    if not failures or not isinstance(term := failures[0].subject, Term):
        return None
    key, noun = term.key, domain_noun(term.key)
    reached = _reached(obstacles, key)
    if failures[0].rule is Rule.ANTI_AFFINITY:
        rule = f"It must not share a {noun} with {term.selection}"
    else:
        rule = f"{listed(_owners(failures[0], obstacles)) or 'A running pod'} forbids {term.selection} in its {noun}"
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
        proposals += [Proposal(fix, trial.with_spec(affinity=affinity)), _fewer_pods(obstacles)]
    return Step(Cause.ANTI_AFFINITY_UNMET, summary, elsewhere, tuple(proposals), suspects=zone_suspects(obstacles))


def _reached(obstacles: Obstacles, key: str) -> list[str]:
    selector = selector_of(obstacles.trial.spec)
    templates = (obstacles.trial.template, *templates_of(obstacles.scene.world.groups.values()))
    labels = (template.labels for template in templates)
    return sorted({own[key] for own in labels if key in own and (selector is None or selector.matches("", own))})


def _fewer_pods(obstacles: Obstacles) -> Proposal:
    shape, cluster = obstacles.trial.shape, obstacles.scene.cluster
    workload = cluster.workload_of(shape)
    older = (
        demand.shape
        for demand, hosts in obstacles.scene.world.snapshot.tallies.hosts_of.items()
        if hosts and demand.shape.namespace == shape.namespace and demand.shape.owner != shape.owner
    )
    if workload[0] == "Deployment" and any(cluster.workload_of(other) == workload for other in older):
        return Proposal("If a rollout is stuck on its own old pods, set maxSurge: 0 and maxUnavailable: 1.", when="now")
    return Proposal("Run fewer replicas, if the workload can spare them.", when="now")


def _narrow(obstacles: Obstacles, place: int, term: Term, daemons: list[Shape]) -> Step:
    trial, world = obstacles.trial, obstacles.scene.world
    daemon_names = listed(sorted({"/".join(daemon_key(shape)) for shape in daemons}))
    summary = f"Its anti-affinity avoids {term.selection}. That matches {daemon_names}, which every new node carries."
    if any(requirement.operator == "NotIn" for requirement in term.selection.requirements):
        summary += " NotIn also matches pods that lack the label."
    terms = _terms(trial)
    for how, narrower in _narrowings(terms[place], daemons):
        selection = resolve(narrower, trial.shape, world.cluster, world.behaviour).selection
        if not any(map(selection.selects, daemons)):
            fixed = _with_terms(trial, [*terms[:place], narrower, *terms[place + 1 :]])
            return Step(Cause.ANTI_AFFINITY_DAEMONSET, summary, fixed, (Proposal(f"Narrow the term: {how}.", fixed),))
    fix = Proposal(f"Narrow the term so that it does not match {daemon_names}.")
    return Step(Cause.ANTI_AFFINITY_DAEMONSET, summary, _without(trial, daemons), (fix,))


def _narrowings(term: PodAffinityTerm, daemons: list[Shape]) -> Iterator[tuple[str, PodAffinityTerm]]:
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


def _is_per_node(key: str, obstacles: Obstacles) -> bool:
    if key in names.ZONE_KEYS or key not in obstacles.trial.template.labels:
        return False
    nodes = [node for node in obstacles.scene.cluster.nodes.values() if key in node.labels]
    if len({node.labels[key] for node in nodes}) < len(nodes):
        return False
    siblings = [node for node in obstacles.trial.group.nodes if key in node.labels]
    if _NAMES_A_NODE.search(key) or len({node.zone for node in siblings}) < len(siblings):
        return True
    own_names = ((node, (node.name.partition(".")[0], node.spec.provider_id.rpartition("/")[2])) for node in nodes)
    return any(
        name == node.labels[key] or (len(name) >= _TELLING_LENGTH and name.removeprefix("i-") in node.labels[key])
        for node, own in own_names
        for name in (node.name, *own)
    )


def _owners(failure: Failure, obstacles: Obstacles) -> list[str]:
    """The other workloads whose running pods have the term."""
    hosts_of, own = obstacles.scene.world.snapshot.tallies.hosts_of, obstacles.trial.shape.owner
    shapes = [demand.shape for demand, hosts in hosts_of.items() if hosts and failure.subject in demand.anti_affinity]
    cluster = obstacles.scene.cluster
    return sorted(
        {f"{shape.namespace}/{cluster.workload_of(shape, 'a bare pod')[1]}" for shape in shapes if shape.owner != own}
    )


def _terms(trial: Trial) -> list[PodAffinityTerm]:
    return list(trial.spec.affinity.pod_anti_affinity.required)


def _with_terms(trial: Trial, terms: list[PodAffinityTerm]) -> Trial:
    anti = replace(trial.spec.affinity.pod_anti_affinity, required=tuple(terms))
    return trial.with_spec(affinity=replace(trial.spec.affinity, pod_anti_affinity=anti))


def _without(trial: Trial, daemons: list[Shape]) -> Trial:
    pods = tuple(shape for shape in trial.template.pods if shape not in daemons)
    return trial.with_template(replace(trial.template, pods=pods))
