"""`whyscale explain` against Python's `json.load` of the same file, as whole processes in one run.

Also its growth with ten times the cluster, and its time on a small file. Each figure is the median of --repeat runs.
"""

import argparse
import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
SMALL = ROOT / "dashboard" / "recordings" / "many-causes" / "20261225T110538Z" / "cluster.json.gz"


def measure(command):
    """Seconds, and peak resident megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=ROOT)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def medians(commands, repeat):
    """The commands take turns, so that a busy spell slows each alike."""
    rounds = [[measure(command) for command in commands] for _ in range(repeat)]
    return [tuple(map(statistics.median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]


def explain(path):
    return [sys.executable, "-m", "dashboard", "explain", str(path), "--format", "json"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[500, 1000, 5000], help="with as many pending pods")
    parser.add_argument("--repeat", type=int, default=3)
    arguments = parser.parse_args()
    # An installed package has its bytecode.
    for package in ("dashboard", "decisions"):
        compileall.compile_dir(ROOT / package, quiet=1)
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "cluster.json"
        for nodes in arguments.nodes:
            with path.open("wb") as file:
                subprocess.run(
                    [sys.executable, ROOT / "benchmarks" / "big_cluster.py", *[str(nodes)] * 2], stdout=file, check=True
                )
            baseline = [sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))", str(path)]
            (base_time, base_memory), (seconds[nodes], memory) = medians([baseline, explain(path)], arguments.repeat)
            print(
                f"{nodes:,} nodes: {seconds[nodes]:.2f} s against {base_time:.2f} s "
                f"({seconds[nodes] / base_time:.2f}); "
                f"{memory:.0f} MB against {base_memory:.0f} MB ({memory / base_memory:.2f})"
            )
    for nodes in seconds:
        if 10 * nodes in seconds:
            print(f"{nodes:,} to {10 * nodes:,} nodes: {seconds[10 * nodes] / seconds[nodes]:.1f} times the time")
    print(f"A small file: {medians([explain(SMALL)], 3 * arguments.repeat)[0][0]:.2f} s")


if __name__ == "__main__":
    main()
