from datetime import timedelta

import pytest
from msgspec.structs import replace

from dashboard.cli import capture
from dashboard.cli.main import main
from decisions.diagnosis.frame import Gap, Source
from decisions.sources.files import read_frames
from decisions.sources.live import Collection, UnreadableClusterError
from tests.sources.recorded import FOLDER, frames_of

RECORDING = str(FOLDER / "max-size")


def test_an_earlier_capture_is_anonymized_frame_by_frame(tmp_path):
    assert main(["capture", str(tmp_path / "new"), "--anonymize", "--from", RECORDING]) == 0
    frames = list(read_frames([tmp_path / "new"]))
    assert [frame.at for frame in frames] == [frame.at for frame in frames_of("max-size")]
    assert frames[0].cluster.namespaces.keys() == frames[-1].cluster.namespaces.keys()
    assert "shop" in frames_of("max-size")[0].cluster.namespaces.keys() - frames[0].cluster.namespaces.keys()


def test_a_failed_collection_costs_only_its_frame(tmp_path, monkeypatch, capsys):
    frame, given = replace(frames_of("max-size")[0], gaps=(Gap(Source.LOG, "No log.\x1b[2J"),)), []

    def collect(connection, now, cursors, load_snapshot):
        given.append((cursors, load_snapshot()))
        if len(given) == 2:
            raise UnreadableClusterError("It is down.")
        later = replace(frame, at=frame.at + timedelta(seconds=len(given)))
        return Collection(later, frozenset(), b"cursors", None if cursors else b"snapshot")

    monkeypatch.setattr(capture, "collect", collect)
    monkeypatch.setattr(capture.time, "sleep", lambda _: None)

    assert main(["capture", str(tmp_path), "--frames", "4"]) == 0

    assert len(list(tmp_path.iterdir())) == 3
    assert given == [(None, None), *[(b"cursors", b"snapshot")] * 3]
    gap, failure = capsys.readouterr().err.splitlines()
    assert gap == r"Gap: No log.\x1b[2J"
    assert failure.endswith("It is down.")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["new"], "no current kube context"),
        (["new", "--frames", "0"], "--frames takes 1 or more"),
        (["new", "--interval", "0"], "--interval takes"),
        (["new", "--from", RECORDING], "needs --anonymize"),
        (["new", "--anonymize", "--from", RECORDING, "--context", "x"], "no other option"),
        (["new", "--anonymize", "--from", "missing"], "No such file"),
        (["new", "--anonymize", "--from", "loose.log"], "frames named by time"),
        ([".", "--anonymize", "--from", RECORDING], "is not empty"),
        (["loose.log", "--anonymize", "--from", RECORDING], "Not a directory"),
        (["loose.log/new", "--anonymize", "--from", RECORDING], "Not a directory"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loose.log").write_text("I1102 08:00:00.000000 1 a.go:1] Starting main loop\n")
    assert main(["capture", *words]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert [path.name for path in tmp_path.iterdir()] == ["loose.log"]
