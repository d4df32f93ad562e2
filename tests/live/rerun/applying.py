"""The builders' manifests on a real API server, and its objects back as a frame."""

from datetime import UTC, datetime

from tests.builders import flatten, frame


def create(kube, *items):
    for item in flatten(items):
        metadata = {key: item["metadata"][key] for key in ("name", "namespace", "labels") if key in item["metadata"]}
        spec = {key: value for key, value in item["spec"].items() if value is not None}
        status = {"status": item["status"]} if item["kind"] == "Node" else {}
        kube.apply(
            {"apiVersion": item["apiVersion"], "kind": item["kind"], "metadata": metadata, "spec": spec} | status
        )


def server_version(kube):
    return kube.request("GET", "/version")["gitVersion"]


def current_frame(kube, *more):
    listings = [kube.list("Node"), kube.list("Pod"), kube.list("DaemonSet", "apps/v1")]
    return frame(listings, *more, at=datetime.now(UTC), timed=False, server_version=server_version(kube))
