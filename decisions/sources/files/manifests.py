"""Files that a person wrote on purpose, such as manifests and configuration. Unlike in a paste, a fault is an error."""

import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec

from decisions.cluster.controllers import BUILT_IN_KINDS, CONTROLLER_KINDS, Controller
from decisions.cluster.decode import RESOURCE_TYPES, ObjectDecoder, decode_as, plain_json
from decisions.cluster.errors import InputError
from decisions.cluster.karpenter import NODE_CLASS_KINDS
from decisions.cluster.manifests import ISTIO_INJECT, NO_NAMESPACE, CompositeWorkload, Manifests, Remark, Weight
from decisions.cluster.prices import PriceList
from decisions.cluster.scalers import SCALER_KINDS
from decisions.cluster.state import ClusterObject
from decisions.diagnosis.words import counted, listed
from decisions.sources.files import limits
from decisions.sources.files.content import as_text, as_utf8, load_path, naming, path_name, unpacked
from decisions.sources.files.manifest_slips import slips_in
from decisions.sources.files.pod_templates import FoundTemplate, Section, pod_templates, section, shows_pods
from decisions.sources.files.yaml_documents import load_yaml_documents

_T = TypeVar("_T")
_KINDS = {kind.lower(): kind for kind in ("Pod", "CronJob", *RESOURCE_TYPES)}
_NAMESPACED = (
    *(*SCALER_KINDS, "LimitRange", "PersistentVolumeClaim", "PodDisruptionBudget"),
    *("ResourceClaim", "ResourceClaimTemplate", "ProvisioningRequest"),
)
_CLUSTER_WIDE = (
    *NODE_CLASS_KINDS,
    "NodePool",
    "Namespace",
    "PriorityClass",
    "StorageClass",
    "PersistentVolume",
    "DeviceClass",
)
# These describe pods, or patterns of them, and start none.
_ONLY_DESCRIBE = ("PodTemplate", "CustomResourceDefinition", "ConfigMap", "Secret", "WorkflowTemplate")
_POLICY_GROUPS = ("kyverno.io", "gatekeeper.sh", "admissionregistration.k8s.io")
_DEPLOYING_HOOKS = ("install", "upgrade", "presync", "sync", "postsync")


def read_file_text(path: Path | str) -> str:
    """A text file in any usual encoding, or standard input for `-`."""
    with naming(path_name(path)):
        content, whole = unpacked(load_path(path), limits.TEXT_BYTES)
        if not whole:
            raise InputError("its gzip data is cut short")
        return as_text(as_utf8(content))


def read_section(path: Path | str, name: str, kind: type[_T]) -> _T | None:
    """One section of a configuration file, whatever else it holds."""
    text = read_file_text(path)
    with naming(path_name(path)):
        documents = load_yaml_documents(text)
        given = documents[0].get(name) if documents and isinstance(documents[0], dict) else None
        try:
            return None if given is None else decode_as(kind, plain_json(given))
        except msgspec.ValidationError as error:
            raise InputError(f"`{name}` is malformed: {error}") from error


def read_prices(path: Path | str) -> PriceList | None:
    if prices := read_section(path, "prices", PriceList):
        with naming(path_name(path)):
            prices.check()
    return prices


def read_manifests(text: str) -> Manifests:
    """The objects in YAML or JSON text, lists included. Whatever is left out or assumed gets a remark."""
    manifests = [manifest for document in _documents(text) for manifest in _flattened(document)]
    if not manifests:
        raise InputError("it holds no manifest")
    reader = _Reader(manifests)
    for place, manifest in enumerate(manifests):
        reader.read(manifest, place)
    if reader.unused:
        kinds = [kind if count == 1 else f"{kind} ({count:,})" for kind, count in sorted(reader.unused.items())]
        reader.remarks.append(Remark(Weight.IGNORED, f"No pod comes from: {listed(kinds, 40)}."))
    return Manifests(tuple(reader.objects), tuple(reader.remarks))


class _Reader:
    def __init__(self, manifests: list[Section]) -> None:
        self.objects: list[ClusterObject] = []
        self.remarks: list[Remark] = []
        self.unused: Counter[str] = Counter()
        self._decoder = ObjectDecoder()
        self._seen: set[tuple[str, str, str]] = set()
        self._deployments = {
            str(section(one, "metadata").get("name")): one for one in manifests if one["kind"] == "Deployment"
        }

    def read(self, manifest: Section, place: int) -> None:
        kind: str = _KINDS.get(manifest["kind"].lower()) or manifest["kind"]
        metadata = section(manifest, "metadata")
        name = metadata.get("name")
        if not name and (prefix := metadata.get("generateName")):
            name = f"{prefix}{zlib.crc32(plain_json([place, manifest])) % 16**5:05x}"
        namespace = "" if kind in _CLUSTER_WIDE else metadata.get("namespace") or NO_NAMESPACE
        manifest = manifest | {"kind": kind, "metadata": metadata | {"name": name, "namespace": namespace}}
        title = f"{kind} {name or 'with no name'}"
        group = str(manifest.get("apiVersion")).partition("/")[0]
        if kind in (*_NAMESPACED, *_CLUSTER_WIDE) or (kind == "ConfigMap" and "priority-expander" in str(name)):
            self.objects += filter(None, [self._decoder.decode(plain_json(manifest))])
        elif kind in _ONLY_DESCRIBE or group.endswith(_POLICY_GROUPS):
            self.unused[kind] += 1
        else:
            try:
                self._workload(self._with_referenced_template(manifest), title)
            except (InputError, ValueError, TypeError) as error:
                raise InputError(f"{title}: {error}") from error

    def _with_referenced_template(self, manifest: Section) -> Section:
        """An Argo Rollout may take its template from a Deployment."""
        name = section(manifest, "spec", "workloadRef").get("name")
        template = section(self._deployments.get(str(name)), "spec", "template") if name else {}
        return manifest | {"spec": {"template": template} | manifest["spec"]} if template else manifest

    def _workload(self, manifest: Section, title: str) -> None:
        kind, metadata = manifest["kind"], manifest["metadata"]
        found = (
            [FoundTemplate(("spec",), (manifest,), section(manifest, "spec"))]
            if kind == "Pod"
            else pod_templates(manifest)
        )
        if not found and kind not in BUILT_IN_KINDS:
            if shows_pods(manifest) or section(manifest, "spec", "workloadRef"):
                self._remark(Weight.DOUBT, f"{title} may start pods, but has no pod template, so they are not counted.")
            else:
                self.unused[kind] += 1
            return
        if reason := _why_not_started(manifest):
            self._remark(Weight.IGNORED, f"{title} is {reason}.")
            return
        if not (metadata["name"] and found and found[0].spec.get("containers")):
            raise InputError("it needs a name, and a pod template with containers")
        key = str(metadata["namespace"]), kind, str(metadata["name"])
        if key in self._seen:
            self._remark(Weight.ASSUMED, f"{title} is given twice, and the later one counts.")
        self._seen.add(key)
        for slip in (slip for one in found for slip in slips_in(one, is_built_in=kind in BUILT_IN_KINDS)):
            self._remark(Weight.DOUBT, f"{title}: {slip}.")
        self.objects += filter(None, [self._decoded(manifest, found, title)])

    def _decoded(self, manifest: Section, found: list[FoundTemplate], title: str) -> ClusterObject | None:
        kind = manifest["kind"]
        if kind == "Pod":
            return self._decoder.decode(plain_json(manifest | {"metadata": _pod_metadata(manifest["metadata"])}))
        if len(found) == 1 and found[0].path == ("spec", "template", "spec"):
            return self._controller(manifest, found[0], found[0].pods)
        roles: dict[str, Controller] = {}
        for one in found:
            role = f"{one.role}{len(roles)}" if one.role in roles else one.role
            roles[role] = self._controller(manifest, one, 1 if one.pods is None else one.pods)
        counts = listed([f"{one.spec.replicas:,} of {role}" for role, one in roles.items()], 8)
        first, *others = roles.values()
        if not others:
            how = "as one run" if kind == "CronJob" else f"with {counted(first.spec.replicas or 0, 'pod')}"
            self._remark(Weight.ASSUMED, f"{title} is counted {how}.")
            return first
        self._remark(Weight.ASSUMED, f"{title} is counted with all its pods at once: {counts}.")
        return CompositeWorkload(first.metadata, kind, {role: one.spec for role, one in roles.items()})

    def _controller(self, manifest: Section, found: FoundTemplate, pods: int | None) -> Controller:
        template = {"metadata": _pod_metadata(found.metadata), "spec": found.spec}
        spec = {"replicas": pods, "template": template}
        if manifest["kind"] == "Job":
            spec["parallelism"] = pods
        elif manifest["kind"] == "StatefulSet":
            spec["volumeClaimTemplates"] = manifest["spec"].get("volumeClaimTemplates")
        kind = manifest["kind"] if manifest["kind"] in CONTROLLER_KINDS else "Deployment"
        decoded = self._decoder.decode(plain_json({"kind": kind, "metadata": manifest["metadata"], "spec": spec}))
        return msgspec.structs.replace(cast("Controller", decoded), kind=manifest["kind"])

    def _remark(self, weight: Weight, text: str) -> None:
        self.remarks.append(Remark(weight, text))


def _pod_metadata(metadata: Section) -> Section:
    """Istio takes its switch as a label or an annotation, and only labels are decoded."""
    switch = section(metadata, "annotations").get(ISTIO_INJECT)
    if switch is None:
        return metadata
    return metadata | {"labels": {ISTIO_INJECT: str(switch).lower()} | section(metadata, "labels")}


def _why_not_started(manifest: Section) -> str | None:
    annotations = section(manifest, "metadata", "annotations")
    hooks = str(annotations.get("helm.sh/hook") or annotations.get("argocd.argoproj.io/hook") or "")
    if hooks and not any(hook.strip().lower().endswith(_DEPLOYING_HOOKS) for hook in hooks.split(",")):
        return f"a {hooks} hook, which a deployment does not run"
    is_queued = "kueue.x-k8s.io/queue-name" in section(manifest, "metadata", "labels")
    return "suspended" if section(manifest, "spec").get("suspend") is True and not is_queued else None


def _documents(text: str) -> list[Any]:
    try:
        return [msgspec.json.decode(text.removeprefix("\ufeff"))]
    except (msgspec.DecodeError, UnicodeError):
        return load_yaml_documents(text)
    except RecursionError as error:
        raise limits.too_deep() from error


def _flattened(document: Any, depth: int = 0) -> Iterator[Section]:
    if depth > limits.NESTING:
        raise limits.too_deep()
    kind = section(document).get("kind")
    if isinstance(document, list):
        for item in document:
            yield from _flattened(item, depth + 1) if item is not None else ()
    elif "items" in section(document) and (kind is None or str(kind).endswith("List")):
        # The items of an API listing do not name their kind.
        own = {"kind": str(kind).removesuffix("List")} if kind not in (None, "List") else {}
        items = document["items"]
        yield from _flattened(
            [own | one if isinstance(one, dict) else one for one in items] if isinstance(items, list) else [items],
            depth + 1,
        )
    elif isinstance(kind, str) and kind:
        yield document
    # Helm prints these two lines before a chart that it takes from a registry.
    elif section(document).keys() != {"Pulled", "Digest"}:
        raise InputError("it holds something that is not a Kubernetes manifest: each needs a `kind`")
