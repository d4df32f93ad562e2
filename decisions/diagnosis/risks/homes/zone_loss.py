from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from decisions.cluster.pods import Pod
from decisions.cluster_autoscaler.simulator.membership import special_kind
from decisions.diagnosis.analysis import Workload
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Docs
from decisions.diagnosis.review.gaps import EvidenceGap, GapCode
from decisions.diagnosis.risks.codes import RiskCode
from decisions.diagnosis.risks.report import Risk, ZonalPods
from decisions.diagnosis.risks.survey import LIMITS, Survey, name_of, risk_of
from decisions.diagnosis.risks.volumes import is_zonal
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.whatif.changes import Changes
from decisions.diagnosis.whatif.question import Question
from decisions.diagnosis.whatif.workloads import WorkloadKey
from decisions.diagnosis.words import counted, listed
from decisions.scheduler.filters.claims import claim_names

CODE = RiskCode.ZONE_LOSS
DOCS = Docs(
    meaning="If one zone were lost, some pods would get no node. Pods bound to a zonal volume are listed apart, and "
    "are no risk.",
    confirm="`whyscale what-if --lose-zone ZONE`.",
    fix="Let its node groups grow in the other zones, or relax the rule that still counts the lost zone.",
)
_OWN_RULES = (Cause.TOPOLOGY_SPREAD_UNMET, Cause.ANTI_AFFINITY_UNMET)


def find(survey: Survey) -> Iterator[Risk]:
    zones = sorted({node.zone for node in survey.cluster.nodes.values() if node.zone and not special_kind(node)})
    if len(zones) < 2:
        survey.notes.append("The nodes are not in several zones, so the loss of a zone was not tried.")
        return
    movable = _movable(survey)
    losses: defaultdict[WorkloadKey, dict[str, int]] = defaultdict(dict)
    found: dict[WorkloadKey, tuple[str, Workload]] = {}

    def needs_verdict(pod: Pod) -> bool:
        """A limit is judged in each zone with all the pods behind it, so that its fix is enough for them all."""
        earlier = found.get(movable[pod.key])
        return earlier is None or earlier[1].cause in LIMITS

    for zone in zones:
        changes = Changes(lost_zones=(zone,))
        answer = survey.ask(Question(changes, places=lambda pod: pod.key in movable, explains=needs_verdict))
        left = Counter(movable[pod.key] for pod in answer.left)
        stuck = defaultdict(list)
        for one in answer.stuck:
            stuck[one.namespace, one.kind, one.name].append(one)
        for key, count in left.items():
            verdict = survey.verdict(CODE, stuck[key])
            if verdict and verdict.cause not in _OWN_RULES and _may_span_zones(key, zone, survey):
                survey.undecided[CODE, key] = "Its node group has one node, and may reach zones that were not read."
            elif verdict or key in found:
                if verdict and (key not in found or count > losses[key][found[key][0]]):
                    found[key] = zone, verdict
                losses[key][zone] = count
    for key, (zone, verdict) in found.items():
        yield _risk(verdict, zone, losses[key], len(survey.services[key].pods))


def zonal_pods(survey: Survey) -> Iterator[ZonalPods]:
    nodes = survey.cluster.nodes
    for key, pods in sorted(survey.baseline.workloads.pods.items()):
        bound = (nodes.get(pod.node_name) for pod in pods if is_zonal(pod.pod_template, survey.cluster))
        if zones := Counter(node.zone for node in bound if node and node.zone):
            yield ZonalPods(subject=name_of(key), kind=key[1], pods=dict(sorted(zones.items())))


def _movable(survey: Survey) -> dict[str, WorkloadKey]:
    """By pod key, the workload of each pod that should get a node in another zone."""
    cluster, movable, unread = survey.cluster, {}, set()
    has_volumes = {"PersistentVolume", "PersistentVolumeClaim"} <= cluster.listed
    for key, subject in survey.services.items():
        for pod in filter(survey.is_autoscaled, subject.pods):
            if not has_volumes and claim_names(pod.pod_template):
                unread.add(subject.name)
            elif not is_zonal(pod.pod_template, cluster):
                movable[pod.key] = key
    if unread:
        text = f"The volumes of {listed(sorted(unread))} were not read, so the loss of their zones was not tried"
        survey.gaps[EvidenceGap(GapCode.VOLUMES, text, "kubectl get pvc,pv,sc -A -o json")].add(CODE)
    return movable


def _may_span_zones(key: WorkloadKey, zone: str, survey: Survey) -> bool:
    """Without the cloud's data, a single node says little about the zones of its group."""
    groups = (survey.group_of.get(pod.node_name) for pod in survey.services[key].pods)
    return any(
        group.zones == (zone,)
        and len(group.nodes) == 1
        and not (group.cloud and group.cloud.zones)
        and not survey.context.autoscaler.provider.zone_in_name(group.name)
        and not any(name.endswith((f"-{zone[-1]}", zone[-2:])) for name in (group.name, *group.aliases))
        for group in filter(None, groups)
    )


def _risk(verdict: Workload, zone: str, losses: dict[str, int], running: int) -> Risk:
    others = [one for one in losses if one != zone]
    share = f"{losses[zone]:,} of the {running:,} pods" if running > 1 else "the one pod"
    lead = f"If {zone} were lost, {share} of {verdict.name} would get no node."
    lead += f" The loss of {' or '.join(others)} would also leave it short." if others else ""
    said = "; ".join(f"without {one}, {counted(count, 'pod')} left" for one, count in losses.items())
    risk = risk_of(CODE, verdict, lead, max(losses.values()), Evidence(source="re-run", text=said))
    if not others:
        return risk
    caveat = f" This was re-run for the loss of {zone} alone, so check again after the change."
    fixes = (
        replace(fix, summary=fix.summary + caveat) if fix.verified and not fix.patch else fix for fix in risk.fixes
    )
    return replace(risk, fixes=tuple(fixes))
