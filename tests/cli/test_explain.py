import gzip
import io
import json
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from dashboard.cli.explain_text import describe
from dashboard.cli.main import main
from decisions.diagnosis.codes import Cause
from tests import factories as make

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
    assert out.index("ACTION NEEDED") < out.index("NOT CAUSED BY THE AUTOSCALER") < out.index("WHY NODES STAY")
    assert "kubectl -n shop patch deployment api-cache" in out
    assert "patch deployment arm-build" not in out, "a fix must keep the architecture"


@pytest.mark.parametrize(
    "option",
    [
        *(("--workload", f"{before}/zookeeper") for before in ("shop", "sts", "statefulsets.apps", "StatefulSet")),
        *(("--pod", f"{before}/zookeeper-3") for before in ("shop", "pod")),
    ],
    ids="=".join,
)
def test_a_name_is_taken_as_the_answer_or_kubectl_writes_it(capsys, option):
    last = max(path for path in (RECORDINGS / "many-causes").iterdir() if path.is_dir())
    [workload] = json.loads(run(capsys, last, *option, "--format", "json")[1])["workloads"]
    assert workload["pods"] == ["zookeeper-3"]


def told(*workloads):
    return " ".join(" ".join(describe(make.analysis(workloads=workloads))).split())


@pytest.mark.parametrize("subject", ["", "general-1"])
def test_workloads_are_folded_only_when_their_reason_is_the_same(subject):
    def stuck(name, summary, **fields):
        return make.workload(name, Cause.POD_TOO_LARGE, summary=summary, subject=subject, **fields)

    alike = [stuck(f"big-{number}", "It lacks memory.") for number in range(5)]
    text = told(
        *alike, stuck("gpu", "It lacks a GPU."), stuck("two", "It lacks memory.", also=(Cause.UNTOLERATED_TAINT,))
    )
    assert "Same cause: shop/big-1, shop/big-2, shop/big-3, shop/big-4 " in text
    assert text.count("Same cause") == 1
    assert text.rindex("shop/gpu") < text.index("It lacks a GPU.") < text.rindex("shop/two")
    assert text.rindex("shop/two") < text.index("Then: Taint not tolerated")


def test_a_brief_line_is_not_lent_to_another_reason():
    text = told(*(make.workload(name, Cause.TOO_NEW, summary=f"It is {name}.") for name in ("young", "younger")))
    assert "shop/young. It is young." in text
    assert "shop/younger. It is younger." in text


def test_a_pod_that_something_else_holds_up_is_not_said_to_wait_as_expected():
    text = told(make.workload("typo", Cause.NOT_UNSCHEDULABLE))
    assert text.startswith("1 workload blocked by something other than the autoscaler")
    assert "as expected" not in text.lower()


def test_a_group_label_that_no_node_has_is_reported(capsys):
    words = [str(RECORDINGS / "max-size"), "--group-label", "nope"]
    assert "No node has the label nope" in run(capsys, *words)[1]
    assert "No node has the label" not in run(capsys, *words[:2], "kubernetes.io/hostname")[1]
    assert main(["what-if", *words, "--replicas", "shop/server=1"]) == 2
    assert "No node has the label nope" in capsys.readouterr().err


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
        ([RECORDINGS / "max-size", RECORDINGS / "wrong-region"], "not of one cluster"),
        ([RECORDINGS], "not of one cluster"),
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
