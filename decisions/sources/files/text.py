"""Text that is not one JSON document."""

from decisions.autoscaler.log import read_log
from decisions.sources.files.collector import Collector


def read_paste(text: str, collector: Collector) -> None:
    if "\ncluster_autoscaler_" in text:
        collector.metrics = text
    elif any(record.severity for record in read_log(text[:4096], None)):
        collector.logs.append(text)
    else:
        collector.unrecognised += text.splitlines()
