"""Anonymises what the autoscaler writes: log, events, status and metrics."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC

from decisions.cluster_autoscaler.log import LogRecord
from decisions.cluster_autoscaler.messages.parse import Kind, Message, from_log
from decisions.cluster_autoscaler.metrics import read_metrics
from decisions.sources.capture.pseudonyms import Pseudonyms, known_words_among

_GROUP_LINE = re.compile(r"^([ \t-]*[Nn]ame:)(.*)$", re.MULTILINE)
_FLAGS_WITH_CHOICES = ("expander", "estimator", "cloud-provider", "logging-format")
_MOST_AMBIGUOUS_WORDS = 200


class Messages:
    def __init__(self, pseudonyms: Pseudonyms) -> None:
        self._pseudonyms = pseudonyms
        self._known: dict[str, str] = {}

    def message(self, text: str) -> str:
        if text not in self._known:
            self._known[text] = self._message(text)
        return self._known[text]

    def _message(self, text: str) -> str:
        """A group may be called `system`, and a pod `main`. Such a word is a name if the meaning outlives its loss."""
        said = _said(text)
        if said and said[0].kind is Kind.FLAG:
            return f'FLAG: --{said[0].code}="{self.flag_value(said[0].code or "", said[0].detail or "")}"'
        names = {name for message in said for name in _names_in(message)}
        best, positions = self._pseudonyms.prose(text), frozenset[int]()
        for position in known_words_among(text, names)[:_MOST_AMBIGUOUS_WORDS]:
            other = self._pseudonyms.prose(text, positions | {position})
            if _meaning(other) == _meaning(best):
                best, positions = other, positions | {position}
        return best

    def flag_value(self, flag: str, value: str) -> str:
        return self._pseudonyms.prose(value) if flag in _FLAGS_WITH_CHOICES else self._pseudonyms.name(value)

    def log(self, records: Sequence[LogRecord]) -> tuple[tuple[LogRecord, ...], int]:
        """The recognised records, and how many more were dropped because they would have lost their meaning."""
        kept, spoiled = [], 0
        for record in records:
            if said := from_log([record]):
                new = _rewritten(record, self.message(record.message))
                if [message.kind for message in from_log([new])] == [message.kind for message in said]:
                    kept.append(new)
                else:
                    spoiled += 1
        return tuple(kept), spoiled

    def status(self, text: str) -> str:
        parts = _GROUP_LINE.split(text)
        parts[::3] = map(self._pseudonyms.prose, parts[::3])
        parts[2::3] = map(self._pseudonyms.name, parts[2::3])
        return "".join(parts)

    def metrics(self, text: str) -> str | None:
        metrics = read_metrics(text)
        if metrics is None:
            return None
        return "".join(
            f"cluster_autoscaler_{name}{{{','.join(self._metric_labels(labels))}}} {value!r}\n"
            for name, samples in metrics.samples.items()
            for labels, value in samples
        )

    def _metric_labels(self, labels: dict[str, str]) -> Iterator[str]:
        for key, value in labels.items():
            replace = self._pseudonyms.name if key == "node_group" else self._pseudonyms.prose
            yield f'{key}="{replace(value)}"'


def _said(text: str) -> list[Message]:
    return from_log([LogRecord(None, "", text, text)])


def _names_in(said: Message) -> Iterator[str]:
    yield from filter(None, (said.namespace, said.pod, said.group, said.node))
    yield from said.groups
    yield from (step.group for step in said.plan)


def _meaning(text: str) -> list[object]:
    return [
        (
            message.kind,
            message.plugin,
            message.resource,
            message.reasons,
            [name is None for name in (message.namespace, message.pod, message.group, message.node)],
        )
        for message in _said(text)
    ]


def _rewritten(record: LogRecord, message: str) -> LogRecord:
    severity, at = record.severity or "I", record.at and record.at.astimezone(UTC)
    header = f"{at:%Y-%m-%dT%H:%M:%S.%fZ} {severity}{at:%m%d %H:%M:%S.%f}       1 " if at else ""
    return LogRecord(at, severity, message, f"{header}autoscaler.go:1] {message}")
