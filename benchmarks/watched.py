"""The analysis of one collection after another on the irregular cluster, as a few pods come and go.

Each figure is CPU time. The first collection reads ten minutes of the log, and later ones the last loop again.
"""

import argparse
import gc
import statistics
import tempfile
import time
from datetime import timedelta
from random import Random

from msgspec.structs import replace

from benchmarks.explain_mixed import write_cluster
from decisions.cluster.state import ClusterState
from decisions.cluster_autoscaler.simulator.rerun_cache import RerunCache
from decisions.diagnosis.analyse import analyse
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from decisions.sources.files import read_frames

INTERVAL = timedelta(seconds=15)


def next_frame(frame, rng, changes):
    """Some pods are gone, and as many others have a new replica."""
    cluster, at = frame.cluster, frame.at + INTERVAL
    chosen = rng.sample([pod for pod in cluster.pods.values() if pod.process is None], 2 * changes)
    gone = {id(pod) for pod in chosen[:changes]}
    new = [replace(pod, name=f"{pod.name}-{at:%M%S}", created=at) for pod in chosen[changes:]]
    objects = [*(item for item in cluster.objects() if id(item) not in gone), *new]
    last_loop = max(place for place, record in enumerate(frame.log) if record.message == "Starting main loop")
    log = tuple(replace(record, at=record.at + INTERVAL) for record in frame.log[last_loop:])
    return replace(frame, at=at, cluster=ClusterState(objects, cluster.listed), log=log)


def timed(frame, memory, cache):
    frame = replace(frame, cluster=ClusterState(frame.cluster.objects(), frame.cluster.listed))
    gc.collect()
    start = time.process_time()
    result = analyse(frame, memory, Options(), cache)
    # The analysis pauses the garbage collector, so the pass that it put off counts too.
    gc.collect(1)
    return time.process_time() - start, result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--collections", type=int, default=5, help="after the first")
    parser.add_argument("--changes", type=int, default=5, help="pods that go, and that come, each time")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        [frame] = read_frames(write_cluster(folder, arguments.nodes, arguments.seed))
    rng, cache, later, fresh = Random(arguments.seed), RerunCache(), [], []
    first, (_, memory) = timed(frame, Memory(), cache)
    for _ in range(arguments.collections):
        frame = next_frame(frame, rng, arguments.changes)
        (cached_time, result), (fresh_time, expected) = timed(frame, memory, cache), timed(frame, memory, None)
        if result[0] != expected[0]:
            raise SystemExit("The cache changed the answer.")
        memory = result[1]
        later.append(cached_time)
        fresh.append(fresh_time)
    print(f"The first collection of {arguments.nodes:,} nodes: {first:.2f} s")
    for name, times in (("A later one", later), ("Without the cache", fresh)):
        seconds, each = statistics.median(times), " ".join(f"{one / first:.2f}" for one in times)
        print(f"{name}: {seconds:.2f} s ({seconds / first:.2f}). In turn: {each}")
    print(f"The cache holds {cache.size:,} entries")


if __name__ == "__main__":
    main()
