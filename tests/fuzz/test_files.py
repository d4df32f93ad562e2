"""Files with odd values give an answer or an error of one line, and what is stored of them can be shown."""

import gc
import io
import json
import re
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from tempfile import mkdtemp

import pytest

from dashboard.cli.main import main
from decisions.alerts.evaluate import evaluate_records
from decisions.cluster.errors import InputError
from decisions.services.configuration import apply_configuration
from decisions.services.import_frames import import_frames
from decisions.sources.files import read_frames
from tests.fuzz import samples
from tests.fuzz.mutate import as_bytes, mutate_file, mutate_text


@pytest.fixture
def folder(tmp_path):
    thresholds = gc.get_threshold()
    yield lambda: Path(mkdtemp(dir=tmp_path))
    gc.set_threshold(*thresholds)


def whyscale(*words):
    output, errors = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with redirect_stdout(output), redirect_stderr(errors):
        status = main([str(word) for word in words])
    if status == 2:
        assert errors.getvalue().count("\n") == 1
    else:
        assert output.buffer.getvalue()


def test_evidence(fuzz, folder):
    def attempt(random):
        evidence, form = samples.odd_evidence(folder(), random), random.choice(["text", "json"])
        whyscale("explain", evidence, "--format", form)
        if random.random() < 0.5:
            whyscale("check", evidence, "--format", form)
        else:
            whyscale("what-if", evidence, "--apply", samples.FORECASTS[0] / "change.json", "--format", form)

    fuzz(attempt, 20)


def test_stored_evidence(fuzz, folder, client, clock):
    def attempt(random):
        try:
            cluster = import_frames("odd", read_frames([samples.odd_evidence(folder(), random)])).cluster
        except InputError:
            return
        clock.now = cluster.observed_at
        evaluate_records(cluster, clock.now)
        links = set(re.findall(r'href="(/clusters/odd/[^"#?]*)', client.get("/clusters/odd/").text))
        links |= {"/", "/metrics", "/api/v1/reports/incident/?cluster=odd", "/reports/period.html?cluster=odd"}
        for link in random.sample(sorted(links), 4):
            assert client.get(link).status_code < 500
        change = {"manifest": samples.text_of(samples.FORECASTS[0] / "change.json")}
        assert client.post("/api/v1/clusters/odd/what-if/", change, "application/json").status_code < 500

    fuzz(attempt, 8)


def test_pastes(fuzz, folder, client):
    def attempt(random):
        paste = samples.odd_copy(random.choice(samples.PASTES), folder(), random)
        whyscale("explain", paste)
        if random.random() < 0.2:
            assert client.post("/api/v1/explain/", paste.read_bytes(), "text/plain").status_code < 500
            form = {"files": io.BytesIO(paste.read_bytes()), "keep": random.choice(["", "kept"])}
            assert client.post("/paste/", form, follow=True).status_code < 500

    fuzz(attempt, 80)


def test_changes(fuzz, folder):
    def attempt(random):
        case = random.choice(samples.FORECASTS)
        if random.random() < 0.6:
            manifest = random.choice([case / "change.json", random.choice(samples.MANIFESTS)])
            change = ["--apply", samples.odd_copy(manifest, folder(), random)]
        else:
            name = json.loads(samples.text_of(case / "change.json"))["items"][0]["metadata"]["name"]
            flag, value = random.choice(_flags(name))
            change = ["--apply", case / "change.json", f"--{flag}={mutate_text(value, random)}"]
        whyscale("what-if", case / "before", *change, "--format", random.choice(["text", "json", "markdown"]))

    fuzz(attempt, 25)


def _flags(workload):
    return [
        ("replicas", f"{workload}=20"),
        ("requests", f"{workload}=cpu=2,memory=4Gi"),
        ("max", "general=10"),
        ("limit", "general=cpu=200,nodes=5"),
        ("add-group", "big=cpu=16,memory=64Gi,pods=50,zone=us-west-2a,max=10,label=a=b,taint=gpu=yes:NoSchedule"),
        ("lose-zone", "us-west-2a"),
        ("to-version", "1.30"),
    ]


def test_configuration(fuzz, folder, settings, monkeypatch, client):
    examples = samples.configurations()
    for name in re.findall(r"_env: (\w+)", "".join(examples)):
        monkeypatch.setenv(name, "https://receiver.invalid/" if "URL" in name else "k" * 32)

    def attempt(random):
        path = folder() / "whyscale.yaml"
        path.write_bytes(as_bytes(mutate_file(path.name, random.choice(examples), random)))
        settings.CONFIG_FILE = str(path)
        with suppress(InputError):
            apply_configuration()
            assert client.get(random.choice(["/", "/alerts/rules/", "/reports/", "/metrics"])).status_code == 200

    fuzz(attempt, 80)
