"""Which tool manages an object, and so would undo a change made by hand."""

import re
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from decisions.cluster.wire import Metadata

_HELM_RELEASE = "meta.helm.sh/release-name"
_ARGO_TRACKING = "argocd.argoproj.io/tracking-id"
MANAGER_ANNOTATIONS = (_HELM_RELEASE, _ARGO_TRACKING)
_FLUX_LABELS = {"helm.toolkit.fluxcd.io": "HelmRelease", "kustomize.toolkit.fluxcd.io": "Kustomization"}
_EKSCTL_KEYS = ("alpha.eksctl.io/nodegroup-name", "eksctl.io/v1alpha2/nodegroup-name")
_TERRAFORM_KEYS = ("terraform", "terraform-aws-modules", "goog-terraform-provisioned")
_MANAGED_BY = re.compile(r"(?:managed|created|provisioned)[-_ ]?by$", re.IGNORECASE)
# What Terraform's name_prefix appends: a time to a ten-thousandth of a second, and a counter.
_TERRAFORM_SUFFIX = re.compile(r"20\d{16}[0-9a-f]{8}(?:-|$)")


class Manager(Struct, frozen=True, omit_defaults=True):
    tool: Literal["Helm", "Argo CD", "Flux", "eksctl", "Terraform"]
    kind: str = ""
    """The tool's word for what holds the object's settings."""
    name: str = ""


def manager_of(metadata: Metadata) -> Manager | None:
    """Argo CD and Flux come first, since what they install from a chart has Helm's labels too."""
    labels, annotations = metadata.labels, metadata.annotations
    application = annotations.get(_ARGO_TRACKING, "").partition(":")[0] or labels.get("argocd.argoproj.io/instance")
    if application:
        return Manager("Argo CD", "Application", application.replace("_", "/"))
    for prefix, kind in _FLUX_LABELS.items():
        if name := labels.get(f"{prefix}/name"):
            return Manager("Flux", kind, "/".join(filter(None, (labels.get(f"{prefix}/namespace"), name))))
    managed_by = labels.get("app.kubernetes.io/managed-by", labels.get("heritage", "")).lower()
    if managed_by == "helm" or _HELM_RELEASE in annotations:
        release = annotations.get(_HELM_RELEASE) or labels.get("app.kubernetes.io/instance", labels.get("release", ""))
        return Manager("Helm", "release", release)
    return Manager("Terraform") if _names_terraform(labels) else None


def group_manager(name: str, marks: Mapping[str, str]) -> Manager | None:
    """`marks` are the node group's tags and its nodes' labels."""
    if own_name := next((marks[key] for key in _EKSCTL_KEYS if key in marks), None):
        return Manager("eksctl", "node group", own_name)
    if name.startswith("eksctl-"):
        return Manager("eksctl", "node group")
    return Manager("Terraform") if _names_terraform(marks) or _TERRAFORM_SUFFIX.search(name) else None


def _names_terraform(marks: Mapping[str, str]) -> bool:
    return any(
        (key.lower() in _TERRAFORM_KEYS and value.lower() != "false")
        or (value.lower() == "terraform" and _MANAGED_BY.search(key))
        for key, value in marks.items()
    )
