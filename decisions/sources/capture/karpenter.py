"""Anonymises what Karpenter writes, and how its controller was started."""

import re
from functools import lru_cache
from typing import Any

import msgspec

from decisions.cluster.process import Process, Variable, image_tag
from decisions.karpenter.messages import KarpenterMessage, read_karpenter_log
from decisions.karpenter.metrics import HEADER, metrics_in_use
from decisions.karpenter.versions import parse_karpenter_version
from decisions.sources.capture.pseudonyms import Pseudonyms

_NAME = r"[\w./-]{1,320}"
# A NodePool may be called `gpu`, and a label `zone`. In these places such a word is a name, as it is in the objects.
_PLACES = re.compile(
    r"(?P<kept>\b(?:nodeclaim|node|Empty|Underutilized|Drifted)/|\b\d{4}-\d\d-\d\dT[\d:.]{8,18}Z)"
    r"|(?P<lead>\b(?:NodePool|NodeClaim|Node|Pod|taint|key)=|\b(?i:nodepool:?|label|\w{0,14}taint) \""
    r"|\bdid not tolerate (?!taint \()|\bkey (?=\S{1,320},))(?P<name>[\w./=:-]{1,700})"
    r"|(?P<opening>\b(?:Not)?In \[|\bnodepools=\[)(?P<values>[^\[\]]{0,2000}?)(?= and \d+ other|\]|$)"
    rf"|(?<![\w./-])(?P<key>{_NAME})(?= (?:(?:Not)?In \[|Exists|DoesNotExist))"
)
_NAMING_KEYS = ("name", "namespace", "Pods", "instance-types", "provider-id")
_NAMING_VARIABLES = ("INTERRUPTION_QUEUE", "LEADER_ELECTION_NAME", "LEADER_ELECTION_NAMESPACE")
_AND_OTHERS = re.compile(r"( and \d+ other\(s\))$")
_METRIC_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')
_DEEPEST = 10


class KarpenterWords:
    def __init__(self, pseudonyms: Pseudonyms) -> None:
        self._name, self._prose = pseudonyms.name, pseudonyms.prose
        self.message = lru_cache(maxsize=10_000)(self._message)

    def _message(self, text: str) -> str:
        parts, end = [], 0
        for place in _PLACES.finditer(text):
            kept = place["kept"] or place["lead"] or place["opening"] or ""
            name = place["name"] or place["values"] or place["key"] or ""
            parts += [self._prose(text[end : place.start()]), self._prose(kept) if place["lead"] else kept]
            parts.append(self._name(name))
            end = place.end()
        return "".join((*parts, self._prose(text[end:])))

    def log(self, records: tuple[KarpenterMessage, ...]) -> tuple[KarpenterMessage, ...]:
        return tuple(read_karpenter_log("\n".join(self._line(record.raw) for record in records)))

    def _line(self, line: str) -> str:
        try:
            return msgspec.json.encode(self._json(msgspec.json.decode(line), "", 0)).decode()
        except (msgspec.MsgspecError, RecursionError):
            return self.message(line)

    def _json(self, value: Any, key: str, depth: int) -> Any:
        if depth > _DEEPEST:
            return None
        if isinstance(value, dict):
            return {self._prose(name): self._json(item, name, depth + 1) for name, item in value.items()}
        if isinstance(value, list):
            return [self._json(item, key, depth + 1) for item in value]
        if not isinstance(value, str):
            # An account's id may be written as a number.
            return value if self._name(str(value)) == str(value) or isinstance(value, bool | float) else None
        if key == "logger":
            return "controller"
        if key in _NAMING_KEYS:
            names, *others = _AND_OTHERS.split(value)
            return self._name(names) + "".join(others)
        return self.message(value)

    def metrics(self, text: str | None) -> str | None:
        kept = metrics_in_use(text)
        return kept and HEADER + _METRIC_LABEL.sub(self._metric_label, kept.removeprefix(HEADER))

    def _metric_label(self, label: re.Match[str]) -> str:
        replace = self._name if label[1] in ("nodepool", "instance_type", "zone") else self._prose
        return f'{label[1]}="{replace(label[2])}"'

    def process(self, process: Process) -> Process:
        """Its image and settings alone."""
        version = parse_karpenter_version(image_tag(process.image))
        env = tuple(
            Variable(one.name, (self._name if one.name in _NAMING_VARIABLES else self._prose)(one.value))
            for one in process.env
        )
        return Process(image=f"karpenter/controller{f':{version}' if version else ''}", env=env, is_karpenter=True)
