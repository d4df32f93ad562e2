"""The scorer's own checks, run in this process instead of through the command."""

import io
import json
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import msgspec
from msgspec.structs import replace

from dashboard.cli.main import main
from decisions.diagnosis.frame import Options
from decisions.diagnosis.replay import replay
from decisions.providers.aws.replies import AwsReplies
from decisions.sources.files import read_frames
from tests.cases import check

CASES = Path(__file__).parent
RECORDINGS = CASES.parents[1] / "dashboard" / "recordings"


def expected(name):
    return json.loads((CASES / name).read_text())


@cache
def frames_of(path):
    return list(read_frames([path]))


def answer(path, version=None, log=True, cloud=True):
    frames = [
        replace(frame, log=frame.log if log else None, replies=frame.replies if cloud else AwsReplies())
        for frame in frames_of(path)
    ]
    return json.loads(msgspec.json.encode(replay(frames, Options(version))))


def run(*arguments, cwd=None, status=0):
    out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), io.StringIO()
    with chdir(cwd or "."), redirect_stdout(out), redirect_stderr(err):
        returned = main(list(map(str, arguments)))
    assert returned == status, err.getvalue()
    out.seek(0)
    return SimpleNamespace(stdout=out.read(), stderr=err.getvalue())


def command_misses(kind, path, truth):
    with mock.patch.object(check, "run", run):
        return list(getattr(check, kind)(path, truth))


def misses(kind, path, truth, **options):
    with mock.patch.object(check, "explain", lambda *_: answer(path, truth.get("version"), **options)):
        return list(getattr(check, kind)(path, truth))
