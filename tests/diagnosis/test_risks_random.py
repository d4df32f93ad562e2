"""On random clusters, the quick checks change no answer, and an HPA's reach is what what-if finds."""

from random import Random

import pytest

from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from decisions.diagnosis.risks import find_risks
from decisions.diagnosis.risks.room import Room
from decisions.diagnosis.risks.survey import Survey
from decisions.diagnosis.whatif import Changes, what_if
from tests.builders import HOSTNAME, ZONE, autoscaler, avoids, frame, node, spread, status, taint
from tests.diagnosis.test_risks import deployment, hpa


def random_frame(seed):
    random, items, groups, free = Random(seed), [], {}, {}
    for zone in "abc":
        name, size = f"general-{zone}", random.randint(1, 2)
        taints = [taint("new")] if random.random() < 0.15 else []
        items += [node(f"{zone}{n}", name, f"eu-west-1{zone}", taints=taints) for n in range(size)]
        free |= {f"{zone}{n}": 4 for n in range(size)}
        groups[name] = (size, size, 1, size + random.choice((0, 0, 1, 4)))
    for app in (f"app{n}" for n in range(5)):
        cpu = random.randint(1, 3)
        roomy = [name for name in free if free[name] >= cpu]
        on = random.sample(roomy, min(len(roomy), random.randint(1, 3)))
        free |= {name: free[name] - cpu for name in on}
        rules = [
            {},
            {"topologySpreadConstraints": spread(app)},
            {"affinity": avoids(app, random.choice((ZONE, HOSTNAME)))},
        ]
        items += [deployment(app, on, str(cpu), **random.choice(rules)), hpa(app, random.randint(3, 9))] if on else []
    return frame(autoscaler(), items, status(groups))


@pytest.mark.parametrize("seed", range(25))
def test_the_quick_checks_change_no_answer(seed, monkeypatch):
    cluster = random_frame(seed)
    quick = find_risks(cluster, Memory(), Options()).risks
    monkeypatch.setattr(Room, "on_a_node", lambda *_, **__: False)
    monkeypatch.setattr(Room, "on_a_new_node", lambda *_: False)
    monkeypatch.setattr(Survey, "all_at_maximum", None)
    assert find_risks(cluster, Memory(), Options()).risks == quick


@pytest.mark.parametrize("seed", range(25))
def test_an_hpa_is_short_by_what_what_if_leaves_stuck(seed):
    cluster = random_frame(seed)
    risks = find_risks(cluster, Memory(), Options()).risks
    short = {risk.subject: risk.pods for risk in risks if risk.risk == "hpa-exceeds-capacity"}
    for (_, _, name), scaler in cluster.cluster.scalers.items():
        forecast = what_if(cluster, Memory(), Options(), Changes(replicas={name: scaler.most}))
        assert short.get(f"shop/{name}", 0) == forecast.pods - forecast.placed
