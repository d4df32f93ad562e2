"""The manual names all that we offer, and nothing that is gone."""

import argparse
import re
from importlib import import_module
from pathlib import Path

import pytest
import yaml

from dashboard.cli.main import COMMANDS, module_of
from decisions.models import Channel, ReportSchedule
from decisions.services.configuration import Configuration, apply_configuration
from tests.cases.scoring import expected
from tests.fuzz.samples import configurations

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
MANUAL = "\n".join(PAGES.values())


def flags_of(parser):
    for action in parser._actions:
        yield from (flag for flag in action.option_strings if flag.startswith("--") and flag != "--help")
        if isinstance(action, argparse._SubParsersAction):
            for child in action.choices.values():
                yield from flags_of(child)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_and_flag_is_in_the_manual(command):
    parser = argparse.ArgumentParser()
    import_module(module_of(command)).configure(parser)
    assert f"whyscale {command}" in PAGES[ROOT / "README.md"]
    assert [flag for flag in flags_of(parser) if not re.search(rf"{flag}(?![\w-])", MANUAL)] == []


def test_the_manual_names_no_command_that_is_gone():
    assert set(re.findall(r"(?:^|`)whyscale ([a-z][a-z-]+)", MANUAL, re.M)) <= set(COMMANDS)


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for path, text in PAGES.items():
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
            assert (path.parent / target).exists(), f"{path.name} links to {target}"
    assert [path.name for path in list(PAGES)[1:] if f"docs/{path.name}" not in PAGES[ROOT / "README.md"]] == []


def test_the_architecture_names_every_package():
    text = PAGES[ROOT / "docs/architecture.md"]
    for parent, form in (("decisions", "`decisions/{}`"), ("decisions/diagnosis", "| `{}` |")):
        packages = {path.parent.name for path in (ROOT / parent).glob("*/__init__.py")} - {"migrations"}
        assert [name for name in packages if form.format(name) not in text] == []


def test_links_to_a_section_name_one_of_its_headings():
    def anchors(text):
        return {re.sub(r"[^\w -]", "", line).lower().replace(" ", "-") for line in re.findall(r"^#+ (.+)", text, re.M)}

    for path, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", text):
            page = (path.parent / target).resolve() if target else path
            assert anchor in anchors(page.read_text()), f"{path.name} links to {target}#{anchor}"


def test_the_files_that_the_manual_names_exist():
    paths = set(re.findall(r"\b(?:benchmarks|dashboard|decisions|deploy|tests)/[\w/.-]+\.(?:json|py|yaml)\b", MANUAL))
    assert len(paths) > 10
    assert [path for path in paths if not (ROOT / path).exists()] == []


@pytest.mark.parametrize(
    ("page", "claim", "answers"),
    [
        ("README.md", "all {} random clusters", ["estimator/expected.json"]),
        ("README.md", "all {} recordings, one", ["recordings.json", "recordings-current/expected.json"]),
        ("README.md", "all {} recordings.", ["karpenter/recordings/expected.json"]),
        ("README.md", "of {} random clusters", ["karpenter/scheduler/expected.json"]),
        ("docs/rerun.md", "| {} random clusters", ["estimator/expected.json"]),
        ("docs/rerun.md", "| {} recordings (one", ["recordings.json"]),
        ("docs/rerun.md", "| {} recordings, with", ["recordings-current/expected.json"]),
        ("docs/karpenter.md", "| {} incidents", ["karpenter/recordings/expected.json"]),
        ("docs/karpenter.md", "| {} random clusters", ["karpenter/scheduler/expected.json"]),
        ("docs/what-if.md", "On {} recorded changes", ["forecasts/expected.json"]),
    ],
)
def test_the_manual_counts_the_cases_that_are_tested(page, claim, answers):
    # A name with a slash is one frame of a recording.
    count = sum("/" not in name for path in answers for name in expected(path))
    assert claim.format(count) in " ".join(PAGES[ROOT / page].split())


def test_the_examples_of_the_configuration_file_apply_together(db, settings, tmp_path, monkeypatch):
    for name in ("SLACK_URL", "SHOP_URL"):
        monkeypatch.setenv(name, f"https://hooks.example/{name}")
    monkeypatch.setenv("PAGERDUTY_KEY", "k" * 32)
    settings.CONFIG_FILE = tmp_path / "whyscale.yaml"
    settings.CONFIG_FILE.write_text("".join(configurations()))
    assert yaml.safe_load(settings.CONFIG_FILE.read_text()).keys() == set(Configuration.__struct_fields__)
    apply_configuration()
    assert ReportSchedule.objects.get().channel in Channel.objects.values_list("name", flat=True)
