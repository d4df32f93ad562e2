from random import Random

import pytest

from decisions.cluster_autoscaler.simulator.drain import Drain
from decisions.scheduler.fit import fit_of
from tests.builders import context
from tests.simulator.random_clusters import APPS, random_node, random_pods


def plain_drain(snapshot, node_info, others):
    """Tests every node for each pod."""
    moves = [(pod_info, node_info, -count) for pod_info, count in node_info.residents.items()]
    pods = sorted(
        (d for d, count in node_info.residents.items() for _ in range(count)), key=lambda d: (-d.cpu, -d.memory)
    )
    for move in moves:
        snapshot.place(*move)
    for pod_info in pods:
        target = next((other for other in others if not fit_of(pod_info.pod_template, snapshot).failures(other)), None)
        if target is None:
            for moved, place, count in reversed(moves):
                snapshot.place(moved, place, -count)
            return pod_info
        snapshot.place(pod_info, target)
        moves.append((pod_info, target, 1))
    return None


@pytest.mark.parametrize("seed", range(60))
def test_the_short_lists_give_what_a_scan_of_every_node_gives(seed):
    rng = Random(seed)
    nodes = [random_node(rng, f"n{number}") for number in range(8)]
    running = [random_pods(rng, rng.choice(APPS), rng.randint(1, 2), f"n{n % 8}", 0.1, f"p{n}-") for n in range(14)]

    def outcomes(empty):
        snapshot = context(nodes, running, version="1.31").simulation.snapshot
        node_infos = list(snapshot.node_infos.values())
        drain, scale_down = Drain(snapshot, node_infos), list(node_infos)
        for node_info in reversed(node_infos):
            stuck = empty(drain, snapshot, node_info, [other for other in scale_down if other is not node_info])
            scale_down = scale_down if stuck else [other for other in scale_down if other is not node_info]
            yield stuck is None, [other.cpu for other in node_infos]

    assert list(outcomes(lambda drain, _, node_info, __: drain.empty(node_info))) == list(
        outcomes(lambda _, *rest: plain_drain(*rest))
    )
