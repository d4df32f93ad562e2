"""`whyscale explain` on the irregular cluster and its log, against Python's `json.load` of the cluster file.

Both are whole processes. Each figure is CPU time, and the median of --repeat runs.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.explain import ROOT, compile_packages, explain, json_load, medians


def write_cluster(folder, nodes, seed=1, hpas=0):
    """With as many pending pods as nodes. Returns the cluster file and the log."""
    cluster, log = Path(folder) / "cluster.json", Path(folder) / "autoscaler.log"
    command = [sys.executable, ROOT / "benchmarks" / "mixed_cluster.py", nodes, nodes]
    with cluster.open("wb") as file:
        subprocess.run([*map(str, [*command, "--log", log, "--seed", seed, "--hpas", hpas])], stdout=file, check=True)
    return cluster, log


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[300, 1000, 3000], help="with as many pending pods")
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--hpas", type=int, nargs="?", default=0, const=300, help="add this many HPAs, or 300")
    arguments = parser.parse_args()
    compile_packages()
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        for nodes in arguments.nodes:
            cluster, log = write_cluster(folder, nodes, arguments.seed, arguments.hpas)
            base, ours = medians([json_load(cluster), explain(cluster, log)], arguments.repeat)
            seconds[nodes] = ours.cpu
            print(
                f"{nodes:,} nodes: {ours.cpu:.2f} s against {base.cpu:.2f} s ({ours.cpu / base.cpu:.2f}); "
                f"{ours.memory:.0f} MB against {base.memory:.0f} MB ({ours.memory / base.memory:.2f})"
            )
    for nodes in seconds:
        if 10 * nodes in seconds:
            print(f"{nodes:,} to {10 * nodes:,} nodes: {seconds[10 * nodes] / seconds[nodes]:.1f} times the time")


if __name__ == "__main__":
    main()
