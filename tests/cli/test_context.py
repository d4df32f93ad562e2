import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from dashboard.cli.main import main
from decisions.diagnosis.frame import Gap, Source
from decisions.sources import live
from decisions.sources.files import read_frames

RECORDING = Path(__file__).parents[2] / "dashboard/recordings/many-causes"
OPTION = " --context='prod eu'"


@pytest.fixture
def output(monkeypatch, capsys):
    *_, frame = read_frames([str(RECORDING)])
    frame = replace(frame, gaps=(Gap(Source.LOG, "The log was not read", "kubectl logs ca"),))
    monkeypatch.setattr(live, "read_live", lambda context, namespace, aws_prices: frame)

    def run(*words):
        assert main(list(words)) == 0
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("form", ["text", "json"])
@pytest.mark.parametrize("command", [["explain"], ["what-if", "--to-version", "1.32"]])
def test_commands_name_the_context_that_was_read(output, command, form):
    plain, aimed = output(*command, "--format", form), output(*command, "--format", form, "--context", "prod eu")
    assert "--context" not in plain
    assert aimed.count(f"kubectl{OPTION} ") == len(re.findall(r"kubectl\s", plain)) > 0
    assert aimed.replace(OPTION, "").split() == plain.split()


def test_missing_evidence_names_it_too(output):
    assert f"`kubectl{OPTION} logs ca`" in output("explain", "--format", "json", "--context", "prod eu")
