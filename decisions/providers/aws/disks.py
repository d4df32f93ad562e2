"""Resizes the disk that holds the pods' files, in an EC2NodeClass or in EKS Auto Mode's NodeClass."""

from msgspec.structs import replace

from decisions.cluster.karpenter import BlockDeviceMapping, EbsVolume, EphemeralStorage, NodeClass
from decisions.providers.aws.instance_types import pod_disk
from decisions.providers.base import DiskChange


def resized(node_class: NodeClass, size: str) -> DiskChange:
    """A merge patch would replace the whole list of mappings, and so drop their encryption settings."""
    spec, path = node_class.spec, "/spec/blockDeviceMappings"
    if node_class.kind == "NodeClass":
        after = replace(spec, ephemeral_storage=EphemeralStorage(size))
        return DiskChange(after, {"spec": {"ephemeralStorage": {"size": size}}})
    (device, place), mappings = pod_disk(spec), list(spec.block_device_mappings)
    if place is None:
        mappings.append(BlockDeviceMapping(device, ebs=EbsVolume(size)))
    else:
        mappings[place] = replace(mappings[place], ebs=EbsVolume(size))
    after = replace(spec, block_device_mappings=tuple(mappings))
    if place is not None:
        return DiskChange(after, [{"op": "add", "path": f"{path}/{place}/ebs/volumeSize", "value": size}], "json")
    if spec.block_device_mappings:
        return DiskChange(after, [{"op": "add", "path": f"{path}/-", "value": _mapping(device, size)}], "json")
    # Any mapping takes the place of all the defaults, and Bottlerocket boots from a disk of its own.
    boot = [_mapping("/dev/xvda", "4Gi")] if device == "/dev/xvdb" else []
    return DiskChange(after, {"spec": {"blockDeviceMappings": [*boot, _mapping(device, size)]}})


def _mapping(device: str, size: str) -> dict[str, object]:
    return {"deviceName": device, "ebs": {"volumeSize": size, "volumeType": "gp3", "encrypted": True}}
