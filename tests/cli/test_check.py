import json

import pytest

from dashboard.cli.main import main
from tests.cases.scoring import CASES

FAULTY = str(CASES / "recordings-current/latent-faults/20261225T172852Z")
CONFIGURATION = """
risks:
  accept:
    - {risk: zone-loss, subject: "*", reason: One zone will do}
    - {risk: hpa-exceeds-capacity, subject: shop/web, reason: It peaks at 12}
    - {risk: cannot-scale-from-zero, subject: data/*, reason: It never stops}
    - {risk: drain-blocked, subject: shop/ledger, reason: Drained by hand, cluster: prod}
"""


@pytest.fixture
def configure(tmp_path, monkeypatch):
    def write(text):
        (tmp_path / "whyscale.yaml").write_text(text)
        monkeypatch.setenv("WHYSCALE_CONFIG", str(tmp_path / "whyscale.yaml"))

    return write


def test_each_risk_has_a_verified_fix_and_the_worst_comes_first(capsys):
    assert main(["check", FAULTY, "--format", "json"]) == 1
    risks = json.loads(capsys.readouterr().out)["risks"]
    assert [risk["risk"] for risk in (risks[0], risks[-1])] == ["cannot-scale-from-zero", "drain-blocked"]
    assert all(risk["fixes"][0]["verified"] for risk in risks)


def test_the_configuration_accepts_risks_for_every_cluster_or_for_one(configure, capsys):
    configure(CONFIGURATION)
    assert main(["check", FAULTY]) == 1
    assert capsys.readouterr().out.startswith("1 risk, and 4 accepted.")
    assert main(["check", FAULTY, "--cluster", "prod"]) == 0
    assert "drain-blocked of shop/ledger, by configuration: Drained by hand" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("{risk: zone-loss, subject: shop/web}", "reason"),
        ("{risk: zone-loss, subject: shop/web, reason: ' '}", "give a reason"),
        ("{risk: zoneloss, subject: shop/web, reason: Fine}", "zoneloss"),
        ("{risk: zone-loss, subject: web, reason: Fine}", "namespace/name"),
    ],
)
def test_a_faulty_acceptance_is_refused(configure, capsys, entry, words):
    configure(f"risks:\n  accept:\n    - {entry}\n")
    assert main(["check", FAULTY]) == 2
    assert words in capsys.readouterr().err
