"""What-if on what the real Helm renders."""

import json

import pytest

from tests.cases.scoring import CASES, run
from tests.live.deploy.containers import output_of
from tests.live.processes import find_program


@pytest.mark.parametrize(
    ("values", "status", "pods", "stuck"),
    [("cpu=500m", 0, 6, {}), ("workloads=false", 0, 0, {}), ("minReplicas=20,cpu=2", 1, 23, {"shop-api": 14})],
)
def test_a_rendered_chart_is_judged_as_it_comes(tmp_path, values, status, pods, stuck):
    options = ["--namespace", "payments", "--set", values]
    rendered = tmp_path / "rendered.yaml"
    rendered.write_text(
        output_of(
            find_program("helm"), "template", "shop", CASES / "charts/shop", *options, env={"HOME": str(tmp_path)}
        )
    )
    asked = ["--apply", rendered, "-n", "payments", "--check-change", "--format", "json"]
    forecast = json.loads(run("what-if", CASES / "field/eks-shop.json.gz", *asked, status=status).stdout)
    assert (forecast["pods"], {one["name"]: len(one["pods"]) for one in forecast["stuck"]}) == (pods, stuck)
