"""What admission would add to a manifest's pods: injected containers, default requests and overhead."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from decisions.cluster.errors import InputError
from decisions.cluster.manifests import ISTIO_INJECT, Remark, Weight
from decisions.cluster.pods import PodTemplate
from decisions.cluster.podspec import Container, PodSpec
from decisions.cluster.quantity import Quantity, describe_amount, parse_resources
from decisions.cluster.settings import LimitRange, Namespace
from decisions.cluster.state import ClusterObject
from decisions.diagnosis.whatif.workloads import WorkloadKey, Workloads, newest
from decisions.diagnosis.words import listed
from decisions.scheduler.requests import container_requests

_ISTIO = ("istio-proxy", "istio-init", "istio-validation")
# For pods whose controller was not read, so that nothing shows what their template had.
_USUALLY_INJECTED = (
    *(*_ISTIO, "linkerd-proxy", "linkerd-init", "vault-agent", "vault-agent-init"),
    *("daprd", "consul-dataplane", "kuma-sidecar", "otc-container"),
)


class Admission:
    def __init__(self, workloads: Workloads, manifests: Sequence[ClusterObject], remarks: list[Remark]) -> None:
        self._workloads, self._remarks = workloads, remarks
        cluster = workloads.cluster
        ranges = (one for one in (*cluster.limit_ranges, *manifests) if isinstance(one, LimitRange))
        self._ranges = {(one.namespace, one.name): one for one in ranges}
        self._namespaces = cluster.namespaces | {one.name: one for one in manifests if isinstance(one, Namespace)}

    def admitted(self, key: WorkloadKey, pod_template: PodTemplate) -> PodTemplate:
        running = newest(self._workloads.pods.get(key, []))
        old = running.pod_template if running else None
        spec = self._with_defaults(key, pod_template.spec, old)
        if old and spec.overhead is None and spec.runtime_class_name == old.spec.runtime_class_name:
            spec = replace(spec, overhead=old.spec.overhead)
        elif spec.runtime_class_name and spec.overhead is None:
            self._assume(f"What the RuntimeClass {spec.runtime_class_name} adds to the pods of {key[2]} is left out.")
        skipped = {one.name for one in _containers(spec)}
        if pod_template.labels.get(ISTIO_INJECT) == "false":
            skipped.update(_ISTIO)
        if old:
            spec = self._with_injected(key, spec, old, self._injected(key, old) - skipped, "its running pods")
        if skipped.union(one.name for one in _containers(spec)).isdisjoint(_ISTIO):
            spec = self._like_neighbours(key, replace(pod_template, spec=spec))
        if not any(map(container_requests, spec.containers)) and not spec.resources:
            self._assume(f"{key[2]} requests nothing. A LimitRange that was not read would give it requests.")
        return replace(pod_template, spec=spec)

    def _written(self, key: WorkloadKey, running: PodTemplate) -> PodSpec | None:
        """The template from which a running pod was made."""
        controllers, owner = self._workloads.controllers, running.owner
        controller = (owner and controllers.get((key[0], owner.kind, owner.name))) or controllers.get(key)
        return controller.spec.template.spec if controller and controller.spec.template.spec.containers else None

    def _injected(self, key: WorkloadKey, running: PodTemplate) -> set[str]:
        names = {one.name for one in _containers(running.spec)}
        if written := self._written(key, running):
            return names - {one.name for one in _containers(written)}
        return names & set(_USUALLY_INJECTED)

    def _with_injected(
        self, key: WorkloadKey, spec: PodSpec, model: PodTemplate, names: set[str], whose: str
    ) -> PodSpec:
        added = [one for one in _containers(model.spec) if one.name in names]
        if added:
            shown = listed([f"{one.name} ({_described(container_requests(one))})" for one in added])
            self._assume(f"{key[2]} is counted with what was injected into {whose}: {shown}.")
        return replace(
            spec,
            containers=(*spec.containers, *(one for one in model.spec.containers if one.name in names)),
            init_containers=(*(one for one in model.spec.init_containers if one.name in names), *spec.init_containers),
        )

    def _like_neighbours(self, key: WorkloadKey, new: PodTemplate) -> PodSpec:
        labels = self._namespaces.get(key[0], Namespace()).labels
        asked = labels.get("istio-injection", "enabled" if "istio.io/rev" in labels | new.labels else "")
        is_meshed = asked == "enabled" or (not asked and new.labels.get(ISTIO_INJECT) == "true")
        near = {one: pods[0].pod_template for one, pods in self._workloads.pods.items() if one[0] == key[0]}
        injected = {name: model for one, model in near.items() for name in self._injected(one, model)}
        others = sorted(injected.keys() - set(_ISTIO) - {one.name for one in _containers(new.spec)})
        if others and key not in near:
            self._assume(f"Other pods in {key[0]} had {listed(others)} injected. {key[2]} is counted without.")
        if not is_meshed or new.spec.host_network:
            return new.spec
        if model := injected.get(_ISTIO[0]):
            return self._with_injected(key, new.spec, model, set(_ISTIO), f"other pods in {key[0]}")
        self._assume(
            f"Istio would inject a sidecar into {key[2]}. No pod in {key[0]} shows its size, so it is left out."
        )
        return new.spec

    def _with_defaults(self, key: WorkloadKey, spec: PodSpec, running: PodTemplate | None) -> PodSpec:
        defaults: dict[str, Quantity] = {}
        source = "a LimitRange"
        ranges = [one for one in self._ranges.values() if one.namespace == key[0]]
        for item in (item for one in ranges for item in one.spec.limits if item.type == "Container"):
            # The API server fills in a missing defaultRequest from these, in this order.
            defaults = item.min | item.max | item.default | item.default_request | defaults
        if not ranges and running and (written := self._written(key, running)):
            source, defaults = "its running pods", dict(_defaulted(written, running.spec))
        used: dict[str, Quantity] = {}

        def filled(container: Container) -> Container:
            needs = container.resources
            lacking = {name: amount for name, amount in defaults.items() if name not in needs.limits | needs.requests}
            used.update(lacking)
            return replace(container, resources=replace(needs, requests=needs.requests | lacking))

        containers, starting = tuple(map(filled, spec.containers)), tuple(map(filled, spec.init_containers))
        if used:
            try:
                self._assume(f"{key[2]} gets default requests from {source}: {_described(parse_resources(used))}.")
            except ValueError as error:
                raise InputError(f"a LimitRange in {key[0]} is malformed: {error}") from error
        return replace(spec, containers=containers, init_containers=starting)

    def _assume(self, text: str) -> None:
        self._remarks.append(Remark(Weight.ASSUMED, text))


def _containers(spec: PodSpec) -> tuple[Container, ...]:
    return spec.containers + spec.init_containers


def _defaulted(written: PodSpec, running: PodSpec) -> Iterator[tuple[str, Quantity]]:
    asked = {one.name: container_requests(one) for one in written.containers}
    for one in running.containers:
        if one.name in asked:
            yield from (pair for pair in one.resources.requests.items() if pair[0] not in asked[one.name])


def _described(requests: dict[str, int]) -> str:
    return ", ".join(describe_amount(name, amount) for name, amount in requests.items()) or "no requests"
