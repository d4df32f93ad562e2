"""A folder of frames named by UTC time, whose files are what kubectl and the AWS CLI would print."""

import gzip
import shutil
from collections.abc import Iterator
from datetime import UTC
from pathlib import Path

import msgspec

from decisions.cluster.encode import encode_list
from decisions.cluster.errors import InputError
from decisions.diagnosis.frame import Frame
from decisions.karpenter.metrics import metrics_in_use

_CLOUD_FILES = {
    "Ec2Prices": "ec2-prices.json",
    "AutoScalingGroups": "auto-scaling-groups.json",
    "Activities": "scaling-activities.json",
    "LaunchTemplateVersions": "launch-template-versions.json",
    "LaunchConfigurations": "launch-configurations.json",
    "InstanceTypes": "instance-types.json",
    "Nodegroups": "managed-node-groups.json",
}


def check_unused(folder: Path) -> None:
    """Frames of two captures would read as one incident, and what is not anonymised could be sent by mistake."""
    try:
        if folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
            raise InputError(f"{folder} is not empty. Name a new folder.")
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error


def write_frame(folder: Path, frame: Frame) -> Path:
    """The frame appears whole or not at all, readable by its owner alone."""
    if frame.at is None:
        raise InputError("A frame with no time cannot be captured.")
    target = folder / f"{frame.at.astimezone(UTC):%Y%m%dT%H%M%SZ}"
    unfinished = folder / f".{target.name}"
    try:
        unfinished.mkdir(mode=0o700, parents=True, exist_ok=True)
        if frame.cluster.listed:
            with gzip.open(unfinished / "cluster.json.gz", "wb", compresslevel=6) as file:
                file.writelines(encode_list(frame.cluster.objects()))
        for name, content in _small_files(frame):
            (unfinished / name).write_bytes(content)
        return unfinished.rename(target)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def _small_files(frame: Frame) -> Iterator[tuple[str, bytes]]:
    notes = {"listed": sorted(frame.cluster.listed), "server_version": frame.server_version, "gaps": frame.gaps}
    yield "frame.json", _indented({"schema": 1} | notes)
    if frame.log is not None:
        yield "autoscaler.log", "".join(f"{record.raw}\n" for record in frame.log).encode(errors="replace")
    if frame.metrics is not None:
        yield "metrics.txt", frame.metrics.encode(errors="replace")
    if frame.karpenter_log is not None:
        yield "karpenter.log", "".join(f"{said.raw}\n" for said in frame.karpenter_log).encode(errors="replace")
    if metrics := metrics_in_use(frame.karpenter_metrics):
        yield "karpenter-metrics.txt", metrics.encode(errors="replace")
    if frame.prices is not None:
        yield "prices.json", _indented({"prices": frame.prices})
    for key, answer in msgspec.to_builtins(frame.replies).items():
        yield _CLOUD_FILES[key], _indented({key: answer})


def _indented(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"
