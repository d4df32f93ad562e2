"""Whether a fleet keeps its interval, with `whyscale beat` and `whyscale worker` on real Redis and PostgreSQL.

Every cluster is a kube context of its own for one real API server, which shares this machine's cores. A dead cluster
is a local socket that accepts and never answers.
"""

import argparse
import json
import os
import socket
import statistics
import sys
import time
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

from tests.live.control_plane import ControlPlane
from tests.live.processes import wait_until
from tests.live.services import Postgres, Redis
from tests.live.stack import Stack


def populate(admin, nodes):
    """Ten running pods a node, and one that fits nowhere."""
    for number in range(nodes):
        admin.create_node(f"node-{number}", labels={"eks.amazonaws.com/nodegroup": f"group-{number % 3}"})
    for number in range(10 * nodes):
        admin.apply(pod(f"app-{number}", "100m", nodeName=f"node-{number % nodes}"))
    refused = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    admin.apply(pod("stuck", "64") | {"status": {"conditions": [refused]}})


def pod(name, cpu, **spec):
    container = {"name": "app", "image": "example.invalid/app:1", "resources": {"requests": {"cpu": cpu}}}
    metadata = {"name": name, "namespace": "shop"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container], **spec}}


def declare(stack, kubeconfig, arguments, dead_port):
    config = json.loads(kubeconfig.read_text())
    alive = config["contexts"][0]["context"]
    config["clusters"].append({"name": "dead", "cluster": {"server": f"https://127.0.0.1:{dead_port}"}})
    config["contexts"] = [
        *({"name": f"dead-{n}", "context": alive | {"cluster": "dead"}} for n in range(arguments.dead)),
        *({"name": f"alive-{n}", "context": alive} for n in range(arguments.clusters)),
    ]
    Path(stack.environment["KUBECONFIG"]).write_text(json.dumps(config))
    clusters = [{"name": c["name"], "context": c["name"], "interval": arguments.interval} for c in config["contexts"]]
    stack.configure(json.dumps({"clusters": clusters}))


def usage(processes):
    """CPU seconds and resident bytes of the processes and their children, from Linux's /proc."""
    groups, ticks, pages = {process.pid for process in processes}, 0, 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = path.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if int(fields[2]) in groups:
            ticks, pages = ticks + int(fields[11]) + int(fields[12]), pages + int(fields[21])
    return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE")


def measure(stack, workers, arguments):
    alive = "FROM decisions_cluster WHERE name LIKE 'alive-%'"
    started = time.monotonic()
    tried = f"SELECT 1 {alive} AND collections + failures > 0"
    wait_until(lambda: len(stack.query(tried)) == arguments.clusters, "the first round", timeout=300, every=1)
    for name, error in stack.query(f"SELECT name, last_error {alive} AND collections = 0"):
        sys.exit(f"{name} was not collected: {error}")
    print(f"Every cluster was first collected within {time.monotonic() - started:.0f} s of the start.")
    observed = defaultdict(set)
    (cpu_before, _), deadline = usage(workers), time.monotonic() + arguments.rounds * arguments.interval
    while time.monotonic() < deadline:
        for name, at in stack.query(f"SELECT name, observed_at {alive}"):
            observed[name].add(at)
        time.sleep(1)
    cpu, memory = usage(workers)
    steps = sorted((b - a).total_seconds() for times in observed.values() for a, b in pairwise(sorted(times)))
    [(failures, seconds)] = stack.query(f"SELECT sum(failures), avg(collection_seconds) {alive}")
    print(f"{len(steps)} collections of {arguments.clusters * arguments.rounds} that were due; {failures} failed")
    print(f"A collection's fetch and analysis took {seconds:.1f} s")
    median, high = statistics.median(steps), steps[int(0.95 * len(steps))]
    print(f"Interval of {arguments.interval} s: median {median:.1f} s, p95 {high:.1f} s, longest {steps[-1]:.1f} s")
    print(f"Workers: {(cpu - cpu_before) / len(steps):.2f} CPU seconds a collection, {memory / 1e6:.0f} MB resident")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"clusters": 100, "dead": 5, "nodes": 20, "interval": 30, "rounds": 6, "workers": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"(default: {default})")
    arguments = parser.parse_args()
    with (
        ControlPlane() as control_plane,
        Redis() as redis,
        Postgres() as postgres,
        socket.create_server(("127.0.0.1", 0), backlog=1000) as dead,
        Stack.fleet(postgres.new_database(), redis.url) as stack,
    ):
        populate(control_plane.admin, arguments.nodes)
        declare(stack, control_plane.reader_kubeconfig, arguments, dead.getsockname()[1])
        stack.start("beat")
        measure(stack, [stack.start("worker") for _ in range(arguments.workers)], arguments)


if __name__ == "__main__":
    main()
