import json

import pytest
from msgspec.structs import replace

from decisions.cluster.errors import InputError
from decisions.cluster.state import ClusterState
from decisions.diagnosis.frame import Frame, Gap, Source
from decisions.karpenter.metrics import metrics_in_use
from decisions.providers.aws.replies import AwsReplies, LaunchData, ManagedGroup
from decisions.sources.capture import write
from decisions.sources.capture.write import write_frame
from decisions.sources.files import read_frames
from tests.factories import START
from tests.sources.recorded import RECORDINGS, contents, frames_of


@pytest.mark.parametrize("recording", RECORDINGS)
def test_a_captured_frame_reads_back_the_same(recording, tmp_path):
    frame = frames_of(recording)[-1]
    write_frame(tmp_path, frame)
    [again] = read_frames([tmp_path])
    assert contents(again) == contents(frame)
    assert replace(again, cluster=frame.cluster) == replace(
        frame, karpenter_metrics=metrics_in_use(frame.karpenter_metrics)
    )


def test_what_is_empty_stays_apart_from_what_is_unknown(tmp_path):
    cloud = AwsReplies((), launch_configurations=(LaunchData("old"),), managed_groups=(ManagedGroup("gpu"),))
    gaps = (Gap(Source.EVENTS, "No permission."), Gap(Source.LOG, "No pod.", autoscaler="karpenter"))
    frame = Frame(START, ClusterState(listed=["Pod", "DaemonSet"]), (), None, cloud, gaps, server_version="v1.30.1")

    folder = write_frame(tmp_path, frame)

    [again] = read_frames([tmp_path])
    assert replace(again, cluster=frame.cluster) == frame
    assert again.cluster.listed == {"Pod", "DaemonSet"}
    assert json.loads((folder / "frame.json").read_text())["schema"] == 1
    assert folder.name == "20261102T080000Z"
    assert {"managed-node-groups.json", "launch-configurations.json"} < {path.name for path in folder.iterdir()}


def test_a_failed_write_leaves_no_half_frame(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(write, "_small_files", full_disk)
    with pytest.raises(InputError, match="No space left"):
        write_frame(tmp_path, frames_of("max-size")[0])
    assert list(tmp_path.iterdir()) == []
