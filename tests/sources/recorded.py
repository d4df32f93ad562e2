"""The shipped recordings, as frames."""

from functools import cache
from pathlib import Path

from msgspec.structs import astuple, replace

import dashboard
from decisions.cluster.pods import Pod
from decisions.cluster.state import kind_of
from decisions.sources.files import read_frames

FOLDER = Path(dashboard.__file__).parent / "recordings"
RECORDINGS = sorted(path.name for path in FOLDER.iterdir() if path.is_dir())
_KARPENTER = Path(__file__).parents[1] / "cases" / "karpenter" / "recordings"
KARPENTER = {f"karpenter-{path.name}": path for path in sorted(_KARPENTER.iterdir()) if path.is_dir()}
"""All of Karpenter's recordings, of which only some are shipped."""


@cache
def frames_of(recording):
    return list(read_frames([KARPENTER.get(recording, FOLDER / recording)]))


def contents(frame):
    """Its objects in a form that compares by value, which a pod's shape does not."""
    return {
        (kind_of(item), item.namespace, item.name): (replace(item, pod_template=None), astuple(item.pod_template))
        if isinstance(item, Pod)
        else item
        for item in frame.cluster.objects()
    }
