import json
import logging
import re
from pathlib import Path

import pytest

from dashboard.environment import VARIABLES, Variable
from dashboard.logs import JsonFormatter
from decisions.cluster.errors import InputError
from decisions.models import Cluster
from decisions.services.clusters import ClusterSpec
from decisions.services.configuration import Configuration, apply_configuration
from tests.live.stack import Stack

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/settings.md").read_text()


def table(heading):
    """The rows under that heading, by their first cell."""
    section = PAGE.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    rows = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in section.splitlines() if line[:3] == "| `")
    return {name: cells for name, *cells in rows}


def test_the_docs_list_every_variable_with_its_default():
    documented = {name: (default, bool(secret)) for name, (default, secret, _) in table("Variables").items()}
    assert documented == {variable.name: (variable.default, variable.secret) for variable in VARIABLES.values()}


def test_the_docs_list_every_section_and_cluster_key():
    assert table("The configuration file").keys() == set(Configuration.__struct_fields__)
    assert table("Clusters").keys() == set(ClusterSpec.__struct_fields__)


def test_the_example_in_the_docs_works(db, settings, tmp_path):
    settings.CONFIG_FILE = tmp_path / "whyscale.yaml"
    settings.CONFIG_FILE.write_text(PAGE.partition("```yaml")[2].partition("```")[0])
    apply_configuration()
    assert Cluster.objects.count() == 2


def test_no_undeclared_variable_is_mentioned():
    paths = [path for pattern in ("dashboard/**/*.py", "decisions/**/*.py", "docs/*.md") for path in ROOT.glob(pattern)]
    mentioned = {name for path in paths for name in re.findall(r"WHYSCALE_[A-Z_]*[A-Z]\b", path.read_text())}
    assert {name.removesuffix("_FILE") for name in mentioned} == VARIABLES.keys()


@pytest.mark.parametrize("content", [b"hunter2", b"hunter2\n", b"\xef\xbb\xbfhunter2\r\n"])
def test_a_secret_comes_from_a_file(monkeypatch, tmp_path, content):
    (tmp_path / "secret").write_bytes(content)
    monkeypatch.setenv("THING_FILE", str(tmp_path / "secret"))
    assert Variable("THING", "", secret=True).text() == "hunter2"
    monkeypatch.setenv("THING", "other")
    with pytest.raises(InputError, match="not both"):
        Variable("THING", "", secret=True).text()


@pytest.mark.parametrize(("name", "words"), [("missing", "No such file"), ("empty", "is empty"), (".", "directory")])
def test_an_unusable_secret_file_is_refused(monkeypatch, tmp_path, name, words):
    (tmp_path / "empty").write_text("\n")
    monkeypatch.setenv("THING_FILE", str(tmp_path / name))
    with pytest.raises(InputError, match=words):
        Variable("THING", "", secret=True).text()


@pytest.mark.parametrize(
    "value", ["mysql://me:hunter2@db", "postgres://me:hunter2/x@db", "postgres://[hunter2", "hunter2"]
)
def test_a_bad_url_is_not_repeated(monkeypatch, value):
    monkeypatch.setenv("THING", value)
    with pytest.raises(InputError, match="THING must be a URL") as refusal:
        Variable("THING", "", secret=True).url("postgres")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("value", ["0", "-1", "30d", "1.5", "9" * 5000])
def test_a_bad_number_is_refused(monkeypatch, value):
    monkeypatch.setenv("THING", value)
    with pytest.raises(InputError, match="whole number"):
        Variable("THING", "").number()


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"WHYSCALE_BROKER_URL": "redis://broker.invalid"}, "needs WHYSCALE_SECRET_KEY"),
        ({"WHYSCALE_DATA_DIR": __file__}, "Cannot write to the data folder"),
        ({"WHYSCALE_BASE_URL": "https://example.com/whyscale"}, "takes no path"),
        ({"WHYSCALE_RETENTION_DAYS": "forever"}, "whole number"),
        ({"WHYSCALE_DATABASE_URL": f"sqlite:///{__file__}/x"}, "cannot be used"),
    ],
)
def test_a_command_that_cannot_start_says_why_in_one_line(variables, words):
    with Stack(**variables) as stack:
        result = stack.run("migrate")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert words in result.stderr


def test_a_log_record_is_one_line_of_json():
    record = logging.makeLogRecord({"msg": "a\n%s", "args": ("b",), "cluster": "prod", "request": object()})
    line = JsonFormatter().format(record)
    assert "\n" not in line
    assert json.loads(line).items() >= {"message": "a\nb", "cluster": "prod"}.items()
    assert "request" not in json.loads(line)
