"""The autoscaler's /metrics."""

import re
from datetime import datetime

from msgspec import Struct

from decisions.cluster.quantity import parse_number
from decisions.cluster.times import from_epoch

# Most of the page is histograms, and a full parser would spend its time on those.
_SAMPLE = re.compile(r"^cluster_autoscaler_(?!function_duration)(\w+)(?:\{([^\n]{0,2000})\})? +(\S+)", re.MULTILINE)
_LABEL = re.compile(r'\b(\w+)="([^"]*)"')


class Metrics(Struct, frozen=True):
    """Names have no `cluster_autoscaler_` prefix."""

    samples: dict[str, list[tuple[dict[str, str], float]]] = {}

    def value(self, name: str, **labels: str) -> float | None:
        """The sum of the samples that have these labels. None when there is none."""
        values = [value for own, value in self.samples.get(name, ()) if labels.items() <= own.items()]
        return sum(values) if values else None

    def last_activity(self, activity: str) -> datetime | None:
        """When `main`, `autoscaling`, `scaleUp` or `scaleDown` last began."""
        return from_epoch(self.value("last_activity", activity=activity) or 0)


def read_metrics(text: str) -> Metrics | None:
    """None when the text holds none of the autoscaler's metrics."""
    metrics = Metrics()
    for name, labels, number in _SAMPLE.findall(text):
        if (value := parse_number(number)) is not None:
            metrics.samples.setdefault(name, []).append((dict(_LABEL.findall(labels)), value))
    return metrics if metrics.samples else None
