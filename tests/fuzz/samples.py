"""What the mutator starts from: the recordings and cases, and a small file of each kind that they lack."""

import gzip
import json
import re
from pathlib import Path

from tests.fuzz.mutate import as_bytes, mutate_file

ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests/cases"
FIELD = CASES / "field"
_HOMES = (ROOT / "dashboard/recordings", CASES / "recordings-current", CASES / "karpenter/recordings")
RECORDINGS = sorted({one.resolve() for home in _HOMES for one in home.iterdir() if one.is_dir()})
FORECASTS = sorted(one for one in (CASES / "forecasts").iterdir() if one.is_dir())
CLUSTERS = sorted(one for one in FIELD.iterdir() if one.is_dir() or (".json" in one.name and one.stem != "expected"))
MANIFESTS = sorted(one for one in FIELD.glob("*.yaml") if not one.name.startswith("list-"))
PASTES = sorted(CASES.glob("**/*pastes/*.txt"))

_TAINT = {"key": "gpu", "value": "yes", "effect": "NoSchedule"}
_EKSCTL = {"name": "a", "instanceType": "m5.xlarge", "minSize": 0, "maxSize": 5, "volumeSize": 80, "taints": [_TAINT]}
_GKE = {"machineType": "e2-standard-4", "diskSizeGb": 100, "labels": {"a": "b"}, "taints": [_TAINT]}
_AKS = {"minCount": 0, "maxCount": 5, "count": 0, "maxPods": 30, "osDiskSizeGb": 128, "availabilityZones": ["1"]}
_URL = "projects/p/zones/us-central1-a/instanceGroupManagers/gke-c-a-1234abcd-grp"
NODE_POOLS = [
    {"kind": "ClusterConfig", "managedNodeGroups": [_EKSCTL], "nodeGroups": [_EKSCTL | {"name": "b", "tags": {}}]},
    [{"name": "a", "config": _GKE, "autoscaling": {"enabled": True, "maxNodeCount": 5}, "instanceGroupUrls": [_URL]}],
    [{"name": "a", "vmSize": "Standard_D4s_v5", "enableAutoScaling": True, "nodeTaints": ["a=b:NoSchedule"], **_AKS}],
    {"node_groups": [{"name": "a", "capacity": {"cpu": "4", "memory": "16Gi"}, "min": 0, "max": 5, "size": 0}]},
]
_OFFERING = '{capacity_type="on-demand",instance_type="m5.xlarge",zone="us-west-2a"}'
CATALOGUE = f"""# HELP karpenter_build_info A metric with a constant value.
karpenter_build_info{{version="1.13.0"}} 1
karpenter_cloudprovider_instance_type_cpu_cores{{instance_type="m5.xlarge"}} 4
karpenter_cloudprovider_instance_type_memory_bytes{{instance_type="m5.xlarge"}} 1.7179869184e+10
karpenter_cloudprovider_instance_type_offering_available{_OFFERING} 1
karpenter_cloudprovider_instance_type_offering_price_estimate{_OFFERING} 0.192
"""


def text_of(path):
    data = path.read_bytes()
    return (gzip.decompress(data) if path.suffix == ".gz" else data).decode(errors="replace")


def files_in(path):
    """By name. Of a recording, two frames in a row."""
    paths = sorted(one for one in path.rglob("*") if one.is_file()) if path.is_dir() else [path]
    return {str(one.relative_to(path.parent)).removesuffix(".gz"): text_of(one) for one in paths}


def _two_frames(random):
    frames = sorted(one for one in random.choice(RECORDINGS).iterdir() if one.is_dir())
    start = random.randrange(max(len(frames) - 1, 1))
    return {name: text for frame in frames[start : start + 2] for name, text in files_in(frame).items()}


def _as_debugging_snapshot(files):
    items = next(json.loads(text)["items"] for name, text in files.items() if name.endswith("cluster.json"))
    pods = [one for one in items if one["kind"] == "Pod"]
    hosts = [{"Node": one, "Pods": pods[:3]} for one in items if one["kind"] == "Node"]
    return {"NodeList": hosts, "TemplateNodes": dict(zip("ab", hosts, strict=False))}


def odd_evidence(folder, random):
    """Writes a cluster's evidence, with odd values in one or two of its files, into a new folder."""
    draw = random.random()
    files = _two_frames(random) if draw < 0.65 else files_in(random.choice(CLUSTERS))
    files |= {name: CATALOGUE for name, text in files.items() if "karpenter_build_info" in text}
    odd = random.choices(list(files), [5 if "cluster" in name else 3 if ".log" in name else 1 for name in files], k=2)
    if draw < 0.2:
        # Without the time in a folder's name, the frame takes its time from the files.
        files, odd = {Path(name).name: text for name, text in files.items()}, [Path(name).name for name in odd]
    if draw < 0.04 or draw > 0.88:
        extra = _as_debugging_snapshot(files) if draw < 0.04 else random.choice(NODE_POOLS)
        files["extra.json"], odd = json.dumps(extra), ["extra.json"]
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(mutate_file(name, text, random) if name in odd else text))
    return folder


def odd_copy(path, folder, random):
    copy = folder / path.name
    copy.write_bytes(as_bytes(mutate_file(path.name, text_of(path), random)))
    return copy


def configurations():
    """The manual's examples, so that a new section is covered once it is documented."""
    sections = "clusters|alerts|prices|reports|time_to_schedule|metrics|risks"
    pages = (page.read_text() for page in sorted((ROOT / "docs").glob("*.md")))
    return [block for page in pages for block in re.findall(rf"(?s)```yaml\n((?:{sections}):.*?)```", page)]
