from random import Random

import pytest

from decisions.cluster_autoscaler.simulator.drain import Drain
from decisions.scheduler.fit import fit_of
from tests.builders import scene
from tests.simulator.random_clusters import APPS, random_node, random_pods


def plain_drain(snapshot, host, others):
    """Tests every node for each pod."""
    moves = [(demand, host, -count) for demand, count in host.residents.items()]
    pods = sorted((d for d, count in host.residents.items() for _ in range(count)), key=lambda d: (-d.cpu, -d.memory))
    for move in moves:
        snapshot.place(*move)
    for demand in pods:
        target = next((other for other in others if not fit_of(demand.shape, snapshot).failures(other)), None)
        if target is None:
            for moved, place, count in reversed(moves):
                snapshot.place(moved, place, -count)
            return demand
        snapshot.place(demand, target)
        moves.append((demand, target, 1))
    return None


@pytest.mark.parametrize("seed", range(60))
def test_the_short_lists_give_what_a_scan_of_every_node_gives(seed):
    rng = Random(seed)
    nodes = [random_node(rng, f"n{number}") for number in range(8)]
    running = [random_pods(rng, rng.choice(APPS), rng.randint(1, 2), f"n{n % 8}", 0.1, f"p{n}-") for n in range(14)]

    def outcomes(empty):
        snapshot = scene(nodes, running, version="1.34").world.snapshot
        hosts = list(snapshot.hosts.values())
        drain, staying = Drain(snapshot, hosts), list(hosts)
        for host in reversed(hosts):
            stuck = empty(drain, snapshot, host, [other for other in staying if other is not host])
            staying = staying if stuck else [other for other in staying if other is not host]
            yield stuck is None, [other.cpu for other in hosts]

    assert list(outcomes(lambda drain, _, host, __: drain.empty(host))) == list(
        outcomes(lambda _, *rest: plain_drain(*rest))
    )
