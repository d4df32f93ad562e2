"""The CPU time that "why a node stays" adds to the analysis of a Karpenter cluster, with 20 pods on each node."""

import argparse
import random
import time

from decisions.diagnosis.context.karpenter_context import karpenter_context
from decisions.diagnosis.context_builder import build_context
from decisions.diagnosis.detect.karpenter.disruption.review import review_disruption
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from tests.builders import avoids, pod, spread
from tests.diagnosis.disruption.clusters import ZONES, frame, node, pdb, pool


def cluster(nodes, cpu):
    """Workloads of 20 pods. Of every ten, one spreads over zones, one avoids itself and one has a budget."""
    places = [f"n{number}" for number in range(nodes)] * 20
    random.Random(1).shuffle(places)
    items = [pool(), [node(f"n{number}", "m5.2xlarge", zone=ZONES[number % 2]) for number in range(nodes)]]
    for number in range(nodes):
        app = f"app{number}"
        rule = {0: {"topologySpreadConstraints": spread(app)}, 1: {"affinity": avoids(app)}}.get(number % 10, {})
        items += [pod(f"{app}-{replica}", cpu, "1Gi", on=places.pop(), **rule) for replica in range(20)]
        items += [pdb(app, 1)] if number % 10 == 2 else []
    return frame(items)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[100, 1000, 3000])
    for nodes in parser.parse_args().nodes:
        for name, cpu in (("half full", "200m"), ("full", "395m")):
            context = karpenter_context(build_context(cluster(nodes, cpu), Memory(), Options()))
            start = time.process_time()
            stays = review_disruption(context, None).stays
            seconds, rerun = time.process_time() - start, sum(one.cause != "unknown" for one in stays)
            print(f"{nodes:>5} nodes, {name:<9}: {seconds:.2f} s, {rerun} nodes re-run")


if __name__ == "__main__":
    main()
