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
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
SMALL = ROOT / "dashboard" / "recordings" / "many-causes" / "20261225T110538Z" / "cluster.json.gz"


class Cost(NamedTuple):
    seconds: float
    cpu: float
    memory: float
    """Peak resident megabytes."""


def measure(command):
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=ROOT)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    # `check` exits with 1 when it finds a risk.
    if process.returncode not in ((0, 1) if "check" in command else (0,)):
        sys.exit(f"{command} failed")
    memory = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, memory)


def medians(commands, repeat):
    """The commands take turns, so that a busy spell slows each alike."""
    rounds = [[measure(command) for command in commands] for _ in range(repeat)]
    return [Cost(*map(statistics.median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]


def explain(*paths):
    return [sys.executable, "-m", "dashboard", "explain", *map(str, paths), "--format", "json"]


def json_load(path):
    return [sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))", str(path)]


def compile_packages():
    """An installed package has its bytecode."""
    for package in ("dashboard", "decisions"):
        compileall.compile_dir(ROOT / package, quiet=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[500, 1000, 5000], help="with as many pending pods")
    parser.add_argument("--repeat", type=int, default=3)
    arguments = parser.parse_args()
    compile_packages()
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "cluster.json"
        for nodes in arguments.nodes:
            with path.open("wb") as file:
                subprocess.run(
                    [sys.executable, ROOT / "benchmarks" / "big_cluster.py", *[str(nodes)] * 2], stdout=file, check=True
                )
            base, ours = medians([json_load(path), explain(path)], arguments.repeat)
            seconds[nodes] = ours.seconds
            print(
                f"{nodes:,} nodes: {ours.seconds:.2f} s against {base.seconds:.2f} s "
                f"({ours.seconds / base.seconds:.2f}, or {ours.cpu / base.cpu:.2f} in CPU time); "
                f"{ours.memory:.0f} MB against {base.memory:.0f} MB ({ours.memory / base.memory:.2f})"
            )
    for nodes in seconds:
        if 10 * nodes in seconds:
            print(f"{nodes:,} to {10 * nodes:,} nodes: {seconds[10 * nodes] / seconds[nodes]:.1f} times the time")
    print(f"A small file: {medians([explain(SMALL)], 3 * arguments.repeat)[0].seconds:.2f} s")


if __name__ == "__main__":
    main()
