import gzip
import io
import json
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from dashboard.cli.main import main

ROOT = Path(__file__).parents[2]
RECORDINGS = ROOT / "dashboard/recordings"
ALIASES = "".join(f"a{level}: &a{level} [{f'*a{level - 1},' * 9}]\n" for level in range(1, 12))
PAST_A_LIMIT = {
    "times its size": lambda: gzip.compress(bytes(2**24)) * 200,
    "nested deeper": lambda: b'{"items": [' + b"[" * 200_000,
    "100 levels": lambda: b"kind: Pod\nspec: " + b"[" * 200_000,
    "aliases": lambda: f"kind: Pod\na0: &a0 [x]\n{ALIASES}".encode(),
    "line 1 is longer": lambda: b"x" * 2**21,
}


def run(capsys, *words):
    status = main(["explain", *map(str, words)])
    output = capsys.readouterr()
    return status, output.out, output.err


def test_json_describes_the_last_frame_and_the_scale_ups_of_all(capsys):
    status, out, err = run(capsys, RECORDINGS / "healthy-cycle", "--format", "json")
    answer, last = json.loads(out), max(path.name for path in (RECORDINGS / "healthy-cycle").iterdir())
    assert (status, err, answer["schema"], answer["workloads"]) == (0, "", 1, [])
    assert answer["at"].replace("-", "").replace(":", "") == last
    assert len(answer["scale_ups"]) == 2


def test_text_leads_with_what_needs_a_person(capsys):
    _, out, _ = run(capsys, RECORDINGS / "many-causes")
    assert out.startswith("7 pods stuck in 6 workloads")
    assert out.index("NEEDS A PERSON") < out.index("WAITING AS EXPECTED") < out.index("WHY NODES STAY")
    assert "kubectl -n shop patch deployment arm-build" in out


def test_standard_input_cannot_control_the_terminal(capsys, monkeypatch):
    text = "\x1b]0;title\x07 \x9b2J\n\npod didn't trigger scale-up: 1 max node group size reached\x08\u202e\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    _, out, _ = run(capsys, "-")
    assert "max-size-reached" in out
    assert "\\x1b]0;title\\x07" in out
    assert out.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent"], "absent: No such file"),
        ([RECORDINGS, "--autoscaler-version", "new"], "takes a version"),
        ([RECORDINGS, "--context", "prod"], "not both"),
    ],
)
def test_bad_arguments_get_one_line(capsys, words, message):
    status, out, err = run(capsys, *words)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_it_loads_no_framework_or_client():
    script = "import sys; from dashboard.cli.main import main; main(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    command = [sys.executable, "-c", script, "explain", RECORDINGS / "max-size"]
    modules = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT).stderr.split()
    assert "decisions.diagnosis.analyse" in modules
    assert not {"django", "kubernetes", "boto3", "celery"}.intersection(modules)


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (400 * 2**20,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (5, 5))


@pytest.mark.parametrize("message", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused_within_little_memory_and_time(message):
    command = [sys.executable, "-m", "dashboard", "explain", "-"]
    content = PAST_A_LIMIT[message]()
    done = subprocess.run(command, input=content, capture_output=True, preexec_fn=cap, check=False, cwd=ROOT)
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)
    assert message in done.stderr.decode()
