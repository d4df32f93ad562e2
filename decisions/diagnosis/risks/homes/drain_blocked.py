from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from decisions.cluster.controllers import BudgetSpec, PodDisruptionBudget, pods_meant
from decisions.cluster.pods import Pod
from decisions.diagnosis.causes.pod_disruption_budget import PdbHoldsNode
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detection import Docs
from decisions.diagnosis.review.gaps import EvidenceGap, GapCode
from decisions.diagnosis.risks.codes import RiskCode
from decisions.diagnosis.risks.report import Risk
from decisions.diagnosis.risks.spec_fix import spec_fix
from decisions.diagnosis.risks.survey import Subject, Survey, successor
from decisions.diagnosis.verdict import Evidence, Fix
from decisions.diagnosis.whatif.question import Question
from decisions.diagnosis.whatif.workloads import WorkloadKey
from decisions.diagnosis.wording.verdicts import verdict_of
from decisions.diagnosis.words import counted

CODE = RiskCode.DRAIN_BLOCKED
DOCS = Docs(
    meaning="Its PodDisruptionBudget never allows an eviction, so its nodes can be neither removed nor upgraded.",
    confirm="`kubectl get pdb` shows 0 allowed disruptions while every pod is ready.",
    fix="Set `maxUnavailable: 1`, or run more replicas than `minAvailable`.",
)
_Named = tuple[str, str]


def find(survey: Survey) -> Iterator[Risk]:
    if "PodDisruptionBudget" not in survey.cluster.listed:
        text = "No PodDisruptionBudgets were read, so drains were not checked"
        survey.gaps[EvidenceGap(GapCode.BUDGETS, text, "kubectl get pdb -A -o json")].add(CODE)
    covering, expected = _coverage(survey)
    for key, budgets in covering.items():
        subject = survey.services[key]
        closed = [one for one in budgets if _never_allows(one, expected[one.namespace, one.name])]
        if len(budgets) > 1:
            yield _several(subject, budgets, survey)
        elif closed:
            yield _closed(subject, closed[0], expected[closed[0].namespace, closed[0].name], survey)


def _coverage(survey: Survey) -> tuple[dict[WorkloadKey, list[PodDisruptionBudget]], dict[_Named, int]]:
    """The budgets that select all of a workload's pods, and how many pods each budget has when all is well.

    A budget on some of the pods, such as a database's primary, belongs to an operator that moves them itself.
    """
    selectors = [(budget, budget.spec.selector) for budget in survey.cluster.budgets if budget.spec.selector]
    uses: Counter[tuple[str, ...]] = Counter(label for _, one in selectors for label in one.match_labels.items())
    by_label = defaultdict(list)
    for budget, selector in selectors:
        rarest = min(selector.match_labels.items(), key=uses.__getitem__, default=())
        by_label[budget.namespace, *rarest].append((budget, selector))
    covering, expected = defaultdict(list), defaultdict[_Named, int](int)
    for key, pods in survey.baseline.workloads.pods.items():
        templates = {pod.pod_template for pod in pods}
        labels = dict.fromkeys(label for one in templates for label in ((), *one.labels.items()))
        for budget, selector in (near for label in labels for near in by_label.get((key[0], *label), ())):
            selected = {one for one in templates if selector.matches(one.labels)}
            is_whole = selected == templates and key in survey.services
            count = survey.services[key].replicas if is_whole else sum(pod.pod_template in selected for pod in pods)
            expected[budget.namespace, budget.name] += count
            if is_whole:
                covering[key].append(budget)
    return covering, expected


def _never_allows(budget: PodDisruptionBudget, pods: int) -> bool:
    """Even with every pod ready. What the cluster says outranks our count."""
    spec, pods = budget.spec, max(pods, budget.status.expected_pods or 0)
    if budget.status.disruptions_allowed:
        return False
    if spec.max_unavailable is not None:
        return pods_meant(spec.max_unavailable, pods, rounds_up=True) == 0
    return spec.min_available is not None and (pods_meant(spec.min_available, pods, rounds_up=True) or 0) >= pods


def _closed(subject: Subject, budget: PodDisruptionBudget, pods: int, survey: Survey) -> Risk:
    status, setting = budget.status, _setting(budget.spec)
    ready = "its one pod is ready" if pods == 1 else f"all {pods:,} pods are ready"
    is_seen = status.disruptions_allowed == 0 and (status.current_healthy or 0) >= pods
    reason = f"its PodDisruptionBudget {budget.name} has {setting}, which allows no eviction even when {ready}"
    said = f"PodDisruptionBudget {budget.name}: {setting}"
    said += f", {status.current_healthy} healthy, 0 disruptions allowed" if is_seen else ""
    summary = "Give the PodDisruptionBudget maxUnavailable: 1" + (
        "." if budget.spec.min_available is None else ", in place of minAvailable."
    )
    summary += " The only pod is then down during a drain, unless you add a replica." if pods == 1 else ""
    spec = {"minAvailable": None, "maxUnavailable": 1}
    fix = spec_fix(summary, "pdb", budget, spec, _nodes_to_move(subject.pods[0], survey), survey.context.wording)
    return _risk(subject, reason, is_seen, said, (fix,))


def _several(subject: Subject, budgets: Sequence[PodDisruptionBudget], survey: Survey) -> Risk:
    found = PdbHoldsNode(several=tuple(sorted(one.name for one in budgets)))
    said = "; ".join(f"PodDisruptionBudget {one.name}: {_setting(one.spec)}" for one in budgets)
    return _risk(subject, found.reason(), False, said, verdict_of(found, survey.context.wording).fixes)


def _risk(subject: Subject, reason: str, is_seen: bool, said: str, fixes: tuple[Fix, ...]) -> Risk:
    nodes = len({pod.node_name for pod in subject.pods})
    return Risk(
        risk=CODE,
        subject=subject.name,
        kind=subject.key[1],
        cause=Cause.POD_DISRUPTION_BUDGET,
        certainty=Certainty.CONFIRMED if is_seen else Certainty.LIKELY,
        summary=f"{subject.key[2]} keeps {counted(nodes, 'node')} from being removed or upgraded: {reason}.",
        pods=len(subject.pods),
        evidence=(Evidence(source="cluster", text=said),),
        fixes=fixes,
    )


def _setting(spec: BudgetSpec) -> str:
    if spec.max_unavailable is not None:
        return f"maxUnavailable {spec.max_unavailable}"
    return "no setting" if spec.min_available is None else f"minAvailable {spec.min_available}"


def _nodes_to_move(pod: Pod, survey: Survey) -> int | None:
    """The new nodes that the pod takes once it is evicted. None when it gets no node."""
    if pod.node_name not in survey.cluster.nodes:
        return None
    if survey.room.on_a_node(pod.pod_template, apart_from=pod.node_name):
        return 0
    answer = survey.baseline.ask(Question(started=[successor(pod)], gone=[pod.node_name], explains=lambda _: False))
    return None if answer.left else sum(group.added for group in answer.growth)
