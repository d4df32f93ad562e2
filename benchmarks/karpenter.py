"""Karpenter's re-run against `whyscale explain` on the regular 5,000-node cluster, in CPU time within one run.

Both are whole `explain` processes. Karpenter's has 5,000 pending pods of 200 workloads, 10 NodePools and 800 instance
types; once with pods that all fit, and once with every workload stuck.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.big_cluster import ZONE, pod
from benchmarks.explain import ROOT, explain

ZONES = ["eu-west-1a", "eu-west-1b", "eu-west-1c"]
CPUS = (2, 4, 8, 12, 16, 24, 32, 48, 64, 96)
MEBIBYTES_PER_CPU = {"c": 2048, "m": 4096, "r": 8192, "x": 16384}


def instance_types():
    for category, memory in MEBIBYTES_PER_CPU.items():
        for family in (f"{category}{generation}{kind}" for generation in range(4, 9) for kind in ("i", "a", "g", "d")):
            for cpus in CPUS:
                yield {
                    "InstanceType": f"{family}.{cpus}xlarge",
                    "SupportedUsageClasses": ["on-demand", "spot"],
                    "VCpuInfo": {"DefaultVCpus": cpus},
                    "MemoryInfo": {"SizeInMiB": cpus * memory},
                    "ProcessorInfo": {"SupportedArchitectures": ["arm64" if family.endswith("g") else "x86_64"]},
                    "NetworkInfo": {"MaximumNetworkInterfaces": 4, "Ipv4AddressesPerInterface": 30},
                }


def pool(number):
    requirements = [
        {"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]},
        {"key": "karpenter.k8s.aws/instance-cpu", "operator": "Lt", "values": ["49"]},
        {"key": ZONE, "operator": "In", "values": ZONES},
    ]
    reference = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"}
    claim = {"requirements": requirements, "nodeClassRef": reference}
    template = {"metadata": {"labels": {"pool": f"pool{number}"}}, "spec": claim}
    spec = {"template": template, "weight": number + 1, "limits": {"cpu": "20000"}}
    return {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": f"pool{number}"}, "spec": spec}


def items(*, is_stuck):
    yield from map(pool, range(10))
    status = {"subnets": [{"zone": zone} for zone in ZONES]}
    yield {
        "apiVersion": "karpenter.k8s.aws/v1",
        "kind": "EC2NodeClass",
        "metadata": {"name": "default"},
        "status": status,
    }
    for number in range(200):
        cpu, selector = 250 + 10 * number, {"pool": f"pool{number % 10}"} if number % 3 else {}
        if is_stuck:
            cpu, selector = (50_000 + cpu, selector) if number % 2 else (cpu, {"team": f"team{number}"})
        for replica in range(25):
            yield pod(f"app{number}-{replica}", f"app{number}", number, cpu, nodeSelector=selector)


def cpu_seconds(command):
    """With the command's JSON."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.run(command, stdout=subprocess.PIPE, cwd=ROOT, check=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, json.loads(output)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", default="5000", help="of the regular cluster")
    nodes = parser.parse_args().nodes
    with tempfile.TemporaryDirectory() as name:
        regular, folder = Path(name) / "regular.json", Path(name) / "karpenter"
        with regular.open("wb") as file:
            subprocess.run(
                [sys.executable, ROOT / "benchmarks" / "big_cluster.py", nodes, nodes], stdout=file, check=True
            )
        baseline, _ = cpu_seconds(explain(regular))
        print(f"regular cluster: {baseline:.2f} s")
        folder.mkdir()
        (folder / "instance-types.json").write_text(json.dumps({"InstanceTypes": list(instance_types())}))
        for is_stuck in (False, True):
            (folder / "cluster.json").write_text(json.dumps({"kind": "List", "items": list(items(is_stuck=is_stuck))}))
            seconds, answer = cpu_seconds(explain(folder))
            planned = sum(group["estimate"]["pods"] or 0 for group in answer["groups"])
            fixed = sum(any(fix["verified"] for fix in one["fixes"]) for one in answer["workloads"])
            print(
                f"Karpenter, {planned:,} pods planned, {fixed} workloads with a verified fix: {seconds:.2f} s, "
                f"{seconds / baseline:.2f} times the regular cluster"
            )


if __name__ == "__main__":
    main()
