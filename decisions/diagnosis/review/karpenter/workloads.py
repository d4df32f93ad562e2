"""Karpenter's pending pods and their causes, as the Workloads that people read."""

from collections.abc import Iterator, Mapping
from itertools import islice

from msgspec.structs import replace

from decisions.cluster.names import ZONE
from decisions.cluster.quantity import describe_amount, format_amount
from decisions.cluster.times import BEGINNING
from decisions.diagnosis.analysis import (
    FilteredBy,
    FilterFailure,
    GroupFit,
    LogLine,
    PendingPod,
    Room,
    TypeFilter,
    Workload,
)
from decisions.diagnosis.codes import EXPECTED_WAITS, Cause, Section
from decisions.diagnosis.context.karpenter_context import KarpenterContext, quoted
from decisions.diagnosis.context.pod_group import pending_since
from decisions.diagnosis.detect.karpenter.faults import Faults
from decisions.diagnosis.detect.karpenter.inferred.paste import PastedPods
from decisions.diagnosis.detect.karpenter.pending.classify import PendingPods
from decisions.diagnosis.detect.karpenter.pending.counterfactual import PoolFit
from decisions.diagnosis.detect.karpenter.pending.instance_types import daemonset_shares, roomiest, small_disk
from decisions.diagnosis.detect.karpenter.pending.review import PendingPlan
from decisions.diagnosis.detect.karpenter.pending.trial import PoolTrial, selected
from decisions.diagnosis.detect.urgency import is_placeholder, is_stuck_for_certain
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.review.workloads import evidence_with_rerun, present_unlisted, room_of, workload_fields
from decisions.diagnosis.summary import most_urgent_first
from decisions.diagnosis.words import listed, shortened
from decisions.karpenter.catalogue import Types
from decisions.karpenter.errors import parse_scheduling_error
from decisions.karpenter.requirements import RequirementSet, intersection, stable_key, value_set
from decisions.karpenter.simulator.nodes import untolerated
from decisions.karpenter.simulator.refusal import Refusal
from decisions.karpenter.simulator.topology import RuleKind

_LOG_LINES = 8
_EXAMPLES = 3


def report_workloads(pending: PendingPlan) -> tuple[Workload, ...]:
    return most_urgent_first(_present(*one, pending.faults) for one in pending.judged)


def report_pasted(pasted: PastedPods, context: KarpenterContext) -> Workload:
    pod_group, found, said = pasted
    return present_unlisted(pod_group, found, context.wording_for(pod_group), shortened(said.text) if said else None)


def _present(case: PendingPods, found: Detection, nearest: PoolFit | None, faults: Faults) -> Workload:
    context, pod_group, said = case.context, case.pod_group, case.said
    time = context.wording.time
    fits = {path.name: _group_fit(case, path, faults) for path in case.paths}
    rerun = _rerun(case, fits, nearest)
    found = replace(found, evidence=evidence_with_rerun(pod_group, quoted(filter(None, [said])), found, rerun))
    logged = [one for pod in pod_group.pods[:_LOG_LINES] for one in context.karpenter.about(pod.key) if one.raw]
    around = [one for claim in case.claims[:2] for one in context.karpenter.about(claim.name) if one.raw]
    lines = sorted((*logged, *around), key=lambda one: one.at or BEGINNING)[-_LOG_LINES:]
    is_refused = case.refusal is not None and found.cause not in EXPECTED_WAITS
    return Workload(
        **workload_fields(pod_group, found, context.wording_for(pod_group)),
        pending=tuple(PendingPod(name=pod.name, uid=pod.uid, since=time(pending_since(pod))) for pod in pod_group.pods),
        since=time(pod_group.since),
        groups=tuple(fit for _, fit in sorted(fits.items())),
        nearest_group=nearest.name if nearest else next((claim.pool for claim in case.claims), None),
        room=_room(nearest.start) if nearest else (),
        said=shortened(said.text) if said else None,
        rerun=rerun,
        log=tuple(LogLine(text=shortened(one.raw), about=bool(one.pod)) for one in lines),
        not_modelled=pod_group.not_modelled,
        stuck_for_certain=is_refused or is_stuck_for_certain(pod_group, found.cause),
        placeholder=is_placeholder(pod_group),
    )


def _rerun(case: PendingPods, fits: Mapping[str, GroupFit], nearest: PoolFit | None) -> str | None:
    if case.claims:
        return f"The pod fits the NodeClaim {case.claims[0].name}."
    if case.room and not case.refusal:
        return f"The pod fits {case.room.name}."
    if fitting := [f"{name} ({fit.blocked})" if fit.blocked else name for name, fit in fits.items() if fit.fits]:
        return f"The pod fits a new node of {listed(fitting)}."
    if nearest is None or any(fit.fits is None for fit in fits.values()):
        return None
    details = "; ".join(failure.detail for failure in fits[nearest.name].failures)
    return f"The pod fits no NodePool. The nearest is {nearest.name} ({details})."


def _group_fit(case: PendingPods, path: PoolFit, faults: Faults) -> GroupFit:
    trial = path.start
    failures, catalogue, node = tuple(_failures(trial)), trial.catalogue, _node_requirements(trial)
    is_known = trial.knows_types or trial.holding & catalogue.offered(node)
    blocks = [one.cause for one in path.obstacles[:1] if one.cause.section is not Section.NO_TEMPLATE]
    blocks += [found.cause for found in (faults.not_joining.get(path.name),) if found]
    errors = parse_scheduling_error(case.refusal.text) if case.refusal else ()
    return GroupFit(
        name=path.name,
        fits=False if failures else True if is_known else None,
        blocked=next(iter(blocks), Cause.MAX_SIZE_REACHED if trial.remaining.get("cpu", 1) <= 0 else None),
        failures=failures,
        said=next((shortened(error.text) for error in errors if error.pool == path.name), None),
        instance_types=tuple(_type_filters(trial)) if catalogue.types else (),
    )


def _node_requirements(trial: PoolTrial) -> RequirementSet:
    """The requirements of a new node for the pod, without any rule that refuses the pod."""
    if not isinstance(trial.answer, Refusal):
        return trial.answer
    own, wanted = trial.template.requirements, trial.needs.requirements
    return own if own.conflicts(wanted, is_planned=True) else intersection(own, wanted)


def _failures(trial: PoolTrial) -> Iterator[FilterFailure]:
    """Under the name of the kube-scheduler plugin that tests the same."""
    template, needs, answer, catalogue = trial.template, trial.needs, trial.answer, trial.catalogue
    for taint in untolerated(needs.template.spec, template.taints):
        yield FilterFailure(plugin="TaintToleration", detail=f"untolerated taint {taint}")
    keys = template.requirements.conflicts(needs.requirements, is_planned=True)
    for rule in (rule for rule in selected(needs) if stable_key(rule.key) in keys):
        yield FilterFailure(plugin="NodeAffinity", detail=f"no node would have {rule}")
    node = _node_requirements(trial)
    if isinstance(answer, Refusal):
        yield from _placement_failures(trial, node)
    if not (trial.knows_types or small_disk(trial, node)):
        return
    if not (types := catalogue.offered(node)):
        yield FilterFailure(plugin="NodeAffinity", detail="no instance type meets the requirements")
    elif not types & trial.holding:
        for room in _room(trial):
            if room.requested > room.free:
                asked, free = (format_amount(room.resource, max(amount, 0)) for amount in (room.requested, room.free))
                yield FilterFailure(
                    plugin="NodeResourcesFit",
                    detail=f"{room.resource}: asks {asked}, {free} free",
                    resource=room.resource,
                    requested=room.requested,
                    available=room.free,
                )
    elif not trial.context.karpenter.settings.relaxes_min_values:
        for key in template.short_of_values(node, types & trial.holding):
            yield FilterFailure(plugin="MinValues", detail=f"too few values of {key}")


def _placement_failures(trial: PoolTrial, node: RequirementSet) -> Iterator[FilterFailure]:
    """Karpenter stops at the first of these. Each is tested here by itself."""
    needs = trial.needs
    if any(port.clashes_with(held) for port in needs.ports for held in trial.template.ports):
        yield FilterFailure(plugin="NodePorts", detail="a DaemonSet has the hostPort")
    conflicts = [node.conflicts(volumes, is_planned=True) for volumes in needs.volumes]
    if all(conflicts):
        yield FilterFailure(plugin="VolumeBinding", detail=f"a volume needs another {listed(list(conflicts[0]))}")
    refusal = trial.answer
    if not (isinstance(refusal, Refusal) and refusal.group):
        refusal = trial.state.scheduler.try_topology(needs, node, trial.template)
    if isinstance(refusal, Refusal) and refusal.group:
        kind = refusal.group.rule.kind
        plugin = "PodTopologySpread" if kind is RuleKind.SPREAD else "InterPodAffinity"
        yield FilterFailure(plugin=plugin, detail=f"{kind.value} rules out every {refusal.keys[0]}")


def _type_filters(trial: PoolTrial) -> Iterator[TypeFilter]:
    """Each step that removes a type, until none is left."""
    catalogue, needs, node = trial.catalogue, trial.needs, _node_requirements(trial)
    steps: list[tuple[FilteredBy, object, Types]] = []
    for rule in trial.pool.spec.template.spec.requirements:
        steps.append(("NodePool", rule, catalogue.matching(stable_key(rule.key), value_set(rule))))
    steps += [("pod", rule, catalogue.matching(stable_key(rule.key), value_set(rule))) for rule in selected(needs)]
    if needs.volumes[0]:
        zones = listed(sorted(needs.volumes[0].allowed(ZONE).values))
        placed = intersection(trial.template.requirements, needs.volumes[0])
        steps.append(("volume", f"{ZONE} is {zones}", catalogue.offered(placed)))
    steps.append(("topology", f"{ZONE} is {listed(sorted(node.allowed(ZONE).values))}", catalogue.offered(node)))
    asked = listed([describe_amount(name, amount) for name, amount in needs.requests.items() if name != "pods"], 9)
    steps.append(("size", f"room for {asked or 'a pod'} and the DaemonSets", trial.holding))
    steps.append(("availability", "an available offering", catalogue.usable(node)))
    for name, amount in trial.remaining.items():
        within = catalogue.within({name: amount})
        if name == "nodes":
            within = catalogue.everything if amount > 0 else 0
        steps.append(
            ("limits", f"limits.{name} with {format_amount(name, amount) if amount > 0 else 'nothing'} left", within)
        )
    left = catalogue.everything
    for by, requirement, kept in steps:
        if removed := left & ~kept:
            left &= kept
            examples = tuple(one.name for one in islice(catalogue.members(removed), _EXAMPLES))
            count = removed.bit_count()
            yield TypeFilter(
                by=by, requirement=str(requirement), removed=count, left=left.bit_count(), examples=examples
            )


def _room(trial: PoolTrial) -> tuple[Room, ...]:
    """On the smallest type that holds the pod, or else on the one that comes nearest."""
    catalogue, requests = trial.catalogue, trial.needs.requests
    types = catalogue.offered(_node_requirements(trial))
    if not (types if trial.knows_types else types & trial.holding):
        return ()
    nearest, rooms = roomiest(trial, types), []
    for name in dict.fromkeys(("cpu", "memory", *requests)):
        capacity, usable = nearest.capacity.get(name, 0), nearest.allocatable.get(name, 0)
        room = room_of(name, capacity, usable, daemonset_shares(trial, nearest, name), requests.get(name, 0))
        if name != "pods" or room.free < room.requested:
            rooms.append(room)
    return tuple(rooms)
