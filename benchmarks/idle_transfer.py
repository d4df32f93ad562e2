"""Against a real API server: what an idle collection transfers, and how soon a new Pending pod has its verdict.

    python -m benchmarks.idle_transfer [--nodes 1000] [--interval 15]

Each node runs 30 pods. Bytes are counted on the wire, both ways, with TLS. The kubelets' heartbeats are replayed,
since a real cluster that is idle still has those. It needs the programs that `make test-live` installs.
"""

import argparse
import json
import selectors
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from itertools import cycle, islice
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Lock, Thread

from benchmarks import big_cluster
from decisions.diagnosis.analyse import analyse
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from tests.live.control_plane import ControlPlane
from tests.live.sources.helpers import Watcher

# A kubelet whose node has not changed reports its status this often.
HEARTBEAT_SECONDS = 300
IDLE_COLLECTIONS = 4


class Meter(ThreadingTCPServer):
    """Passes bytes to a loopback port and back, and counts them."""

    daemon_threads, request_queue_size = True, 64

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), Relay)
        self.port, self.count, self.lock = port, 0, Lock()
        Thread(target=self.serve_forever, daemon=True).start()


class Relay(BaseRequestHandler):
    def handle(self):
        meter = self.server
        with socket.create_connection(("127.0.0.1", meter.port)) as server, selectors.DefaultSelector() as selector:
            selector.register(server, selectors.EVENT_READ, self.request)
            selector.register(self.request, selectors.EVENT_READ, server)
            with suppress(OSError):
                while data := (ready := selector.select()[0][0]).fileobj.recv(1 << 16):
                    with meter.lock:
                        meter.count += len(data)
                    ready.data.sendall(data)


def create(admin, item):
    status, metadata = item["status"], item["metadata"]
    del metadata["uid"], metadata["creationTimestamp"]
    if item["kind"] == "Pod":
        item["spec"]["serviceAccountName"] = "default"
    admin.request("POST", admin.path("v1", item["kind"], metadata.get("namespace", "")), item)
    if item["kind"] == "Pod":
        admin.patch(item, {"status": status}, "/status")


def load(admin, nodes):
    for number in range(40):
        admin.request("POST", "/api/v1/namespaces", {"metadata": {"name": f"team-{number}"}})
    items, done = big_cluster.items(nodes, 0), 0
    with ThreadPoolExecutor(8) as pool:
        while batch := list(islice(items, 3100)):
            done += len(list(pool.map(lambda item: create(admin, item), batch)))
            print(f"Loaded {done:,} of {31 * nodes:,} objects", flush=True)


def beat(admin, numbers):
    for number in numbers:
        condition = {"type": "Ready", "lastHeartbeatTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}
        admin.patch(big_cluster.node(number), {"status": {"conditions": [condition]}}, "/status")


def measured(meter, watcher):
    before, started = meter.count, time.monotonic()
    collection = watcher.collect()
    return collection, meter.count - before, time.monotonic() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--interval", type=int, default=15, help="the seconds between collections")
    arguments = parser.parse_args()
    with ControlPlane() as plane, Meter(plane.api_server.port) as meter:
        load(plane.admin, arguments.nodes)
        config = json.loads(plane.reader_kubeconfig.read_text())
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{meter.server_address[1]}"
        plane.reader_kubeconfig.write_text(json.dumps(config))
        watcher = Watcher(plane.reader_kubeconfig)

        first, full, seconds = measured(meter, watcher)
        cluster = first.frame.cluster
        print(f"Full listing of {len(cluster.nodes):,} nodes and {len(cluster.pods):,} pods, gzipped:")
        print(f"  {full:,} bytes in {seconds:.1f} s; the snapshot is {len(first.snapshot):,} bytes")
        _, memory = analyse(first.frame, Memory(), Options())

        nodes = cycle(range(arguments.nodes))
        for label, beats in (
            ("no heartbeats", 0),
            ("heartbeats", arguments.nodes * arguments.interval // HEARTBEAT_SECONDS),
        ):
            runs = []
            for _ in range(IDLE_COLLECTIONS):
                beat(plane.admin, islice(nodes, beats))
                runs.append(measured(meter, watcher))
            collections, sizes, times = zip(*runs, strict=True)
            rewritten = sum(collection.snapshot is not None for collection in collections)
            print(f"Idle with {label}, the worst of {len(runs)} collections:")
            print(f"  {max(sizes):,} bytes ({max(sizes) / full:.2%} of the listing) in {max(times):.1f} s")
            print(f"  snapshots rewritten: {rewritten}")

        # At worst, the pod appears just after a collection has looked.
        create(plane.admin, big_cluster.pod("newcomer", "newcomer", 0, 64_000))
        started = time.monotonic()
        time.sleep(arguments.interval)
        analysis, _ = analyse(watcher.collect().frame, memory, Options())
        waited = time.monotonic() - started
        [verdict] = analysis.workloads
        print(f"A new Pending pod had its verdict ({verdict.cause}), before storage:")
        print(f"  after {waited:.1f} s, or {waited / arguments.interval:.2f} intervals")
        meter.shutdown()


if __name__ == "__main__":
    main()
