"""Text with ages or log headers but no date is timed from an arbitrary origin, which nothing may show."""

import gzip
import re
from datetime import UTC, datetime

import msgspec
import pytest
from django.apps import apps

from dashboard.cli.explain_text import describe
from decisions.cluster.errors import InputError
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from decisions.diagnosis.replay import replay
from decisions.diagnosis.risks.find import find_risks
from decisions.diagnosis.whatif import parse_changes, what_if
from decisions.models import Checkpoint, Cluster
from decisions.sources.files import read_text
from tests.cases.scoring import CASES, RECORDINGS
from tests.dashboard.sample_history import pages_of

ORIGIN = "decisions.sources.files.collector.NO_DATE"
ANOTHER = datetime(1996, 7, 2, 13, 47, 29, tzinfo=UTC)
OF_ANOTHER = re.compile(r"\b1996(?:-\d\d-|\d{4}T|, \d)|[A-Z][a-z]{2,8}\.? (?:\d\d?, )?1996\b")
DATE = re.compile(r"20\d\d-\d\d-\d\d[T ][\d:.]+(?:Z ?| \+0000 UTC)?")
KARPENTER_EVENTS = """LAST SEEN   TYPE     REASON   OBJECT   MESSAGE
5m   Normal   DisruptionTerminating   node/n1   Disrupting Node: Underutilized/Delete
4m   Normal   Nominated   pod/web-0   Pod should schedule on: nodeclaim/default-bcdfg
"""


def whole_cluster():
    """A listing without its times, and the log of a scale-up and a scale-down."""
    frames = sorted(path for path in (RECORDINGS / "healthy-cycle").iterdir() if path.is_dir())
    listing = gzip.decompress((frames[-1] / "cluster.json.gz").read_bytes()).decode()
    log = "".join((frame / "autoscaler.log").read_text() for frame in frames)
    return DATE.sub("", re.sub(f'"{DATE.pattern}"', "null", listing) + "\n" + log)


def is_undated(text):
    try:
        return not read_text(text).dated
    except InputError:
        return False


@pytest.fixture(scope="module")
def undated():
    """Every paste, with its dates taken out."""
    paths = sorted((*CASES.glob("pastes/*.txt"), *CASES.glob("more_pastes/*.txt")))
    texts = {f"{path.parent.name}/{path.name}": DATE.sub("", path.read_text()) for path in paths}
    texts |= {"karpenter": KARPENTER_EVENTS, "whole": whole_cluster()}
    texts = {name: text for name, text in texts.items() if is_undated(text)}
    assert len(texts) > 85
    assert texts.keys() >= {"karpenter", "whole"}
    return texts


def explained(text):
    analysis = replay([read_text(text)], Options())
    return analysis.at, msgspec.json.encode(analysis), list(describe(analysis))


def test_the_answer_does_not_depend_on_the_origin(undated, monkeypatch):
    before = {name: explained(text) for name, text in undated.items()}
    monkeypatch.setattr(ORIGIN, ANOTHER)
    for name, text in undated.items():
        assert read_text(text).at.year == ANOTHER.year, name
        assert explained(text) == (None, *before[name][1:]), name


def test_scale_ups_and_scale_downs_are_shown_without_a_time(undated):
    whole, karpenter = (replay([read_text(undated[name])], Options()) for name in ("whole", "karpenter"))
    for events in (whole.scale_ups, whole.scale_downs, karpenter.scale_downs):
        assert {one.at for one in events} == {None}


def test_no_page_or_record_shows_the_origin(undated, monkeypatch, client, db, clock):
    monkeypatch.setattr(ORIGIN, ANOTHER)
    for number, (name, text) in enumerate(undated.items()):
        pages = [client.post("/paste/", {"text": text})]
        pages.append(client.post("/paste/", {"text": text, "keep": f"kept-{number}"}, follow=True))
        # The lists show nothing but the records, which are all searched below.
        if name in ("karpenter", "whole"):
            pages += map(client.get, pages_of(Cluster.objects.get(name=f"kept-{number}")))
        for page in pages:
            assert (page.status_code, OF_ANOTHER.findall(page.content.decode())) == (200, []), name
    for model in apps.get_app_config("decisions").get_models():
        # A Checkpoint packs the frame itself, whose times still give order and duration.
        rows = model.objects.values("at") if model is Checkpoint else model.objects.values()
        assert OF_ANOTHER.findall(repr(list(rows))) == [], model


def test_what_if_and_check_have_no_time(undated, monkeypatch, client, db, clock):
    monkeypatch.setattr(ORIGIN, ANOTHER)
    frame, memory, options = read_text(undated["whole"]), Memory(), Options()
    for answer in (what_if(frame, memory, options, parse_changes(version="1.31")), find_risks(frame, memory, options)):
        assert (answer.at, OF_ANOTHER.findall(msgspec.json.encode(answer).decode())) == (None, [])
    client.post("/paste/", {"text": undated["whole"], "keep": "kept"})
    page = client.post("/clusters/kept/what-if/", {"to_version": "1.31"})
    assert (page.status_code, OF_ANOTHER.findall(page.content.decode())) == (200, [])
