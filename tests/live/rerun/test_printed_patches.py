"""The real API server accepts every patch that any case prints, on the controller's own template."""

import copy
import json
import re
import shlex
from functools import cache

import msgspec
import yaml

from decisions.cluster.encode import to_manifest
from decisions.diagnosis.frame import Options
from decisions.diagnosis.replay import replay
from decisions.sources.files import read_frames
from tests.cases.scoring import CASES, RECORDINGS, expected, run
from tests.live.karpenter import install_definitions

NAMESPACE = "default"
PATCH = "application/strategic-merge-patch+json"
DRY_RUN = "?dryRun=All&fieldValidation=Strict"


@cache
def last_frame(*paths):
    return list(read_frames(paths))[-1]


@cache
def karpenter_answers():
    found = []
    for name in expected("karpenter/recordings/expected.json"):
        frames = list(read_frames([CASES / "karpenter/recordings" / name]))
        answer = msgspec.to_builtins(replay(frames, Options()))
        found.append((name, [*answer["workloads"], *answer["findings"]], [frame.cluster for frame in frames]))
    return found


def answers():
    """Each case's name, its workloads and findings, and the files that hold its objects."""
    sets = {"recordings.json": RECORDINGS} | {
        f"{name}/expected.json": CASES / name for name in ("recordings-current", "estimator", "pastes", "more_pastes")
    }
    for listing, folder in sets.items():
        for name, truth in expected(listing).items():
            if "karpenter" not in name:
                frames = list(read_frames([folder / name]))
                answer = msgspec.to_builtins(replay(frames, Options(truth.get("version"))))
                yield name, [*answer["workloads"], *answer["findings"]], [frame.cluster for frame in frames]
    yield from karpenter_answers()
    folder = CASES / "field"
    for name, truth in expected("field/expected.json").items():
        if not name.startswith(("gate-", "karpenter-")) and not truth.get("exit"):
            answer = json.loads(run(*truth["run"], "--format", "json", cwd=folder).stdout)
            entries = [*answer.get("workloads", answer.get("stuck")), *answer.get("findings", ())]
            if any(fix["patch"] for entry in entries for fix in entry["fixes"]):
                paths = [folder / word for word in truth["run"] if (folder / word).exists()]
                yield name, entries, [last_frame(path).cluster for path in paths]


def template_of(namespace, kind, name, clusters):
    """The controller's own, or else a pod's without what the API server merges into selectors."""
    for cluster in reversed(clusters):
        if controller := cluster.controllers.get((kind, namespace, name)):
            return msgspec.json.decode(msgspec.json.encode(controller.spec.template.spec))
    pods = (pod for cluster in reversed(clusters) for pod in (*cluster.unbound_pods, *cluster.pods.values()))
    own = next(
        pod
        for pod in pods
        if pod.namespace == namespace
        and any(one.workload_of(pod.pod_template, pod.name)[1] == name for one in clusters)
    )
    spec = msgspec.json.decode(msgspec.json.encode(own.pod_template.spec))
    for rule in spec.get("topologySpreadConstraints", ()):
        if rule.get("matchLabelKeys"):
            rule["labelSelector"].pop("matchExpressions", None)
    return spec


def deployment_with(spec):
    """Every kind's pod template is validated alike. This fills in what Whyscale does not keep."""
    spec = {key: value for key, value in copy.deepcopy(spec).items() if key not in ("volumes", "resourceClaims")}
    for container in (*spec["containers"], *spec.get("initContainers", ())):
        container.setdefault("image", "app")
    for rule in spec.get("topologySpreadConstraints", ()):
        rule.setdefault("maxSkew", 1)
    labels = {"app": "patched"}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "patched", "namespace": NAMESPACE},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}},
    }


def karpenter_target(fix):
    """The kind and name of the NodePool or node class that a fix patches."""
    found = re.search(r"\b(?:patch|edit) (nodepool|\w*nodeclass)\S* (\S+)", fix["command"] or "")
    return found and found.groups()


def printed_patches():
    for case, entries, clusters in answers():
        for entry in entries:
            for fix in entry["fixes"]:
                if not fix["patch"] or karpenter_target(fix):
                    continue
                if "kind" in entry:
                    target = entry["namespace"], entry["kind"], entry["name"]
                else:
                    _, _, namespace, _, kind, name, *_ = shlex.split(fix["command"])
                    target = namespace, kind.title().replace("set", "Set"), name
                patch = yaml.safe_load(fix["patch"])
                patch = patch["spec"].get("jobTemplate", patch)
                patch = {"spec": {"template": patch}} if target[1] == "Pod" else patch
                yield f"{case}: {target[2]}", deployment_with(template_of(*target, clusters)), patch


def test_the_api_server_accepts_every_printed_patch(control_plane):
    kube, refused, seen = control_plane.admin, [], set()
    for name, deployment, patch in printed_patches():
        if (key := json.dumps([deployment, patch])) in seen:
            continue
        seen.add(key)
        before = kube.request("POST", kube.path("apps/v1", "Deployment", NAMESPACE), deployment)
        reply = kube.send("PATCH", kube.path_of(deployment) + DRY_RUN, patch, PATCH)
        kube.delete(deployment)
        if reply.status != 200:
            refused.append(f"{name}: {reply.json()['message']}")
        elif reply.json()["spec"] == before["spec"]:
            refused.append(f"{name}: the patch changes nothing")
    assert refused == []
    assert len(seen) > 50


def test_the_api_server_accepts_every_patch_to_a_node_pool_or_class(control_plane):
    kube, tried = control_plane.admin, 0
    install_definitions(kube)
    for case, entries, clusters in karpenter_answers():
        own = [*clusters[-1].node_pools.values(), *clusters[-1].node_classes.values()]
        manifests = {(one["kind"].lower(), one["metadata"]["name"]): one for one in map(to_manifest, own)}
        for fix in (fix for entry in entries for fix in entry["fixes"]):
            if not (target := karpenter_target(fix)) or not (fix["patch"] or " patch " in fix["command"]):
                continue
            manifest = manifests[target] | {"metadata": {"name": target[1]}, "status": {}}
            before = kube.request("POST", kube.path(manifest["apiVersion"], manifest["kind"]), manifest)
            words = shlex.split(fix["command"])
            patch = yaml.safe_load(words[words.index("-p") + 1] if "-p" in words else fix["patch"])
            form = "json" if isinstance(patch, list) else "merge"
            # A custom resource refuses kubectl's default, the strategic merge.
            assert "patch" not in words or f"--type {form}" in fix["command"].replace("=", " "), fix["command"]
            reply = kube.send("PATCH", kube.path_of(manifest) + DRY_RUN, patch, f"application/{form}-patch+json")
            kube.delete(manifest)
            assert reply.status == 200, f"{case}: {reply.json()['message']}"
            assert reply.json()["spec"] != before["spec"], f"{case}: the patch changes nothing"
            tried += 1
    assert tried >= 3
