"""The expanders, which choose one of the groups that could grow."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from decisions.cluster_autoscaler.simulator.binpacking import Batch, Packing, scored_requests
from decisions.cluster_autoscaler.simulator.cluster import SimulatedCluster
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.versions import Change
from decisions.scheduler.node_info import capacity_of

_LARGEST_PRIORITY_LIST = 1 << 20


class Option(NamedTuple):
    group: NodeGroup
    fitting: tuple[Batch, ...]
    """The pods that pass on its template."""
    estimate: Packing


class Choice(NamedTuple):
    tied: tuple[Option, ...]
    """The autoscaler takes any one of these."""
    why: str


def waste(option: Option, simulation: SimulatedCluster) -> float:
    """The sum of the unused CPU and memory shares of the nodes' capacity."""
    capacity = capacity_of(option.group.template.node) if option.group.template else {}
    helped = [(scored_requests(one.pod_template, simulation.snapshot), one.pods) for one in option.estimate.helped]
    unused = 0.0
    for name in ("cpu", "memory"):
        total = capacity.get(name, 0) * option.estimate.nodes
        asked = sum([requests.get(name, 0) * pods for requests, pods in helped])
        unused += (total - asked) / total if total else 0
    return unused


def priority(group: str, simulation: SimulatedCluster) -> int | None:
    """From the priority expander's ConfigMap. None when no entry matches, or the list is missing or broken."""
    text = next((config.data.priorities for config in simulation.cluster.config_maps if config.data.priorities), None)
    matching = (
        rank for rank, patterns in _priorities(text or "") if any(pattern.search(group) for pattern in patterns)
    )
    return max((rank for rank in matching if rank >= -1), default=None)


@lru_cache(maxsize=32)
def _priorities(text: str) -> list[tuple[int, list[Any]]]:
    if not text or len(text) > _LARGEST_PRIORITY_LIST:
        return []
    import re2
    import yaml

    options = re2.Options()
    options.log_errors = False
    try:
        # Aliases could multiply a short text, and a priority list has no use for them.
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            return []
        ranks = yaml.safe_load(text)
        if not all(isinstance(patterns, list) for patterns in ranks.values()):
            return []
        return [(int(rank), [re2.compile(str(entry), options) for entry in entries]) for rank, entries in ranks.items()]
    except (yaml.YAMLError, re2.error, AttributeError, TypeError, ValueError, OverflowError, RecursionError):
        return []


def _rank(option: Option, simulation: SimulatedCluster) -> float:
    found = priority(option.group.name, simulation)
    return float("inf") if found is None else -found


# Each keeps the options with the lowest score.
_SCORES: dict[str, tuple[Callable[[Option, SimulatedCluster], float], str]] = {
    "least-waste": (waste, "leaves the least CPU and memory unused"),
    "most-pods": (lambda option, _: -option.estimate.pods, "helps the most pods"),
    "least-nodes": (lambda option, _: option.estimate.nodes, "takes the fewest nodes"),
    "priority": (_rank, "has the highest priority"),
}


def expander_names(simulation: SimulatedCluster) -> tuple[str, ...]:
    names = simulation.flags.items("expander")
    return names if Change.EXPANDER_CHAINS in simulation.behaviour else names[:1]


def choose(options: Sequence[Option], simulation: SimulatedCluster) -> Choice:
    if len(options) == 1:
        return Choice(tuple(options), "it was the only option")
    tied, reasons, compared = list(options), [], []
    for name in expander_names(simulation):
        if len(tied) == 1 or name == "random":
            break
        if name not in _SCORES or (name == "least-nodes" and Change.LEAST_NODES_EXPANDER not in simulation.behaviour):
            return Choice(tuple(tied), f"the {name} expander chose, and it cannot be re-run")
        score, merit = _SCORES[name]
        scores = [score(option, simulation) for option in tied]
        lowest = min(scores)
        best = [option for option, own in zip(tied, scores, strict=True) if own == lowest]
        if len(best) < len(tied):
            reasons.append(f"it {merit} ({name})")
        tied = best
        compared.append(name)
    if len(tied) > 1 and compared:
        reasons.append(f"it was picked at random from {len(tied)} options that tie on {' and '.join(compared)}")
    elif len(tied) > 1:
        reasons.append(f"the random expander picked it from {len(tied)} options, without comparing them")
    return Choice(tuple(tied), ", then ".join(reasons))
