"""Files that a person wrote on purpose, such as manifests and configuration. Unlike in a paste, a fault is an error."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from decisions.cluster.decode import RESOURCE_TYPES, ObjectDecoder, decode_as, plain_json
from decisions.cluster.errors import InputError
from decisions.cluster.prices import PriceList
from decisions.cluster.state import ClusterObject
from decisions.sources.files import limits
from decisions.sources.files.content import as_text, as_utf8, load_path, naming, path_name, unpacked
from decisions.sources.files.yaml_documents import load_yaml_documents

_KINDS = {kind.lower(): kind for kind in ("Pod", "CronJob", *RESOURCE_TYPES)}


def read_file_text(path: Path | str) -> str:
    """A text file in any usual encoding, or standard input for `-`."""
    with naming(path_name(path)):
        content, whole = unpacked(load_path(path), limits.TEXT_BYTES)
        if not whole:
            raise InputError("its gzip data is cut short")
        return as_text(as_utf8(content))


def read_prices(path: Path | str) -> PriceList | None:
    """The `prices` of a configuration file, whatever else it holds."""
    text = read_file_text(path)
    with naming(path_name(path)):
        documents = load_yaml_documents(text)
        section = documents[0].get("prices") if documents and isinstance(documents[0], dict) else None
        if section is None:
            return None
        try:
            prices = decode_as(PriceList, plain_json(section))
        except msgspec.ValidationError as error:
            raise InputError(f"`prices` is malformed: {error}") from error
        prices.check()
        return prices


def read_manifests(text: str) -> list[ClusterObject]:
    """The objects in YAML or JSON text, lists included. Kinds that play no part in scheduling are left out."""
    decoder = ObjectDecoder()
    manifests = [_runnable(manifest) for document in _documents(text) for manifest in _flattened(document)]
    if not manifests:
        raise InputError("it holds no manifest")
    return [item for manifest in manifests if (item := decoder.decode(plain_json(manifest))) is not None]


def _runnable(manifest: dict[str, Any]) -> dict[str, Any]:
    """A workload must never be left out in silence, or a check would pass without it."""
    kind = _KINDS.get(manifest["kind"].lower())
    if kind == "CronJob":
        return manifest | {"kind": "Job", "spec": _section(manifest, "spec", "jobTemplate", "spec")}
    if kind is None and _section(manifest, "spec", "template", "spec").get("containers"):
        raise InputError(
            f"{manifest['kind']!r} is not a kind of workload that is modelled: give it as a Deployment or Job"
        )
    return manifest | {"kind": kind} if kind else manifest


def _section(value: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def _documents(text: str) -> list[Any]:
    try:
        return [msgspec.json.decode(text.removeprefix("\ufeff"))]
    except (msgspec.DecodeError, UnicodeError):
        return load_yaml_documents(text)
    except RecursionError as error:
        raise limits.too_deep() from error


def _flattened(document: Any) -> Iterator[dict[str, Any]]:
    if isinstance(document, dict) and isinstance(document.get("items"), list):
        document = document["items"]
    for manifest in document if isinstance(document, list) else [document]:
        if not (isinstance(manifest, dict) and isinstance(manifest.get("kind"), str)):
            raise InputError("it holds something that is not a Kubernetes manifest: each needs a `kind`")
        yield manifest
