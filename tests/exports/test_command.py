import json
from contextlib import nullcontext

import pytest

from dashboard.cli.main import main


@pytest.fixture
def report(prod, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr("dashboard.cli.report.open_store", nullcontext)
    monkeypatch.chdir(tmp_path)
    return lambda words: (main(["report", *words.split()]), *capsys.readouterr())


@pytest.mark.parametrize(
    ("name", "start"), [("a.HTML", "<!doctype"), ("a.md", "# Period"), ("a.json", "{"), ("a.csv", "\ufeffsection")]
)
def test_the_extension_picks_the_format(report, tmp_path, name, start):
    status, out, _ = report(f"--cluster prod --since 2026-11-02T08:00Z --until now --output {name}")
    assert (status, out.splitlines()[-1]) == (0, f"Wrote {name}.")
    assert [path.read_text()[: len(start)] for path in tmp_path.iterdir()] == [start]


def test_standard_output_and_the_files_prices(report, settings, tmp_path):
    settings.CONFIG_FILE = str(tmp_path / "whyscale.yaml")
    (tmp_path / "whyscale.yaml").write_text("prices: {hourly: {m5.xlarge: 2}}")
    answer = json.loads(report("--cluster prod --workload shop/encoder --format json")[1])
    assert (answer["kind"], answer["totals"]["excess_cost"]) == ("incident", pytest.approx(3))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-o a.docx", "end the output's name in .html, .pdf, .md, .json or .csv"),
        ("-o nowhere/a.md", "cannot write nowhere/a.md: No such file or directory."),
        ("-o . --format md", "cannot write .: Is a directory."),
        ("--since tuesday -o kept.md", "--since: Give a time"),
        ("--cluster nope -o kept.md", "no cluster named 'nope'"),
        ("--incident -o kept.md", "needs a cluster"),
    ],
)
def test_a_mistake_gets_one_line_and_loses_nothing(report, tmp_path, words, message):
    (tmp_path / "kept.md").write_text("mine")
    status, _, error = report(words)
    assert (status, error.count("\n"), message in error) == (2, 1, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
