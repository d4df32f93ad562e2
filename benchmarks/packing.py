"""Upstream's estimator benchmark: 50,000 pods of 50m and 1,000 of 95m on nodes of 1,000m, 5,000 MiB and 100 slots."""

import argparse
import statistics
import time

from decisions.cluster_autoscaler.simulator.binpacking import Batch, estimate
from tests.builders import context, node, pod


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeat", type=int, default=21)
    repeat = parser.parse_args().repeat
    sample = node("sample", cpu="1", memory="5000Mi", resources={"pods": "100"})
    simulation = context(
        sample, pod("small-0", "50m", "100Mi"), pod("large-0", "95m", "190Mi"), version="1.30.5"
    ).simulation
    small, large = (item.pod_template for item in simulation.cluster.unbound_pods)
    batches, template = [Batch(small, 50_000), Batch(large, 1000)], simulation.groups["general"].template
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        found = estimate(simulation.snapshot, template, batches, 3000)
        times.append(time.perf_counter() - start)
    print(f"{found.nodes:,} nodes for {found.pods:,} pods in {statistics.median(times):.4f} s (median of {repeat})")


if __name__ == "__main__":
    main()
