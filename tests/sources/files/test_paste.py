from contextlib import suppress
from pathlib import Path

import msgspec
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from decisions.cluster.errors import InputError
from decisions.diagnosis.frame import Options
from decisions.diagnosis.replay import replay
from decisions.sources.files import read_text

CASES = Path(__file__).parents[2] / "cases"
PASTES = [path.read_text() for path in sorted(CASES.glob("*pastes/*.txt"))]
POD = """Name: web-0
Namespace: shop
Node: {node}
Status: {phase}
Containers:
  web:
    Image: example/web
    Requests:
      cpu: 2
    Environment:
      TOKEN: hunter2
QoS Class: Burstable
Node-Selectors: <none>
Tolerations: dedicated=web:NoSchedule
"""
NODE = """Name: n1
Roles: <none>
Labels: kubernetes.io/hostname=n1
Taints: <none>
Conditions:
  Ready True
Allocatable:
  cpu: 4
Non-terminated Pods: (1 in total)
  shop  web-0  2 (50%)  0 (0%)  0 (0%)  0 (0%)  1d
"""


def test_a_described_node_is_rerun_only_with_all_its_pods():
    alone = read_text(NODE)
    assert not alone.cluster.nodes
    assert alone.fragments.nodes[0].status.allocatable == {"cpu": "4"}
    whole = read_text(f"{NODE}\n\n{POD.format(node='n1/10.0.0.1', phase='Running')}")
    assert [pod.name for pod in whole.cluster.pods_by_node["n1"]] == ["web-0"]
    assert not whole.is_partial


def test_a_described_pod_keeps_what_schedules_it_and_no_environment():
    frame = read_text(POD.format(node="<none>", phase="Pending"))
    (pod,) = frame.fragments.pods
    assert not frame.cluster.pods
    assert msgspec.to_builtins(pod.pod_template.spec.tolerations) == (
        {"key": "dedicated", "operator": "Equal", "value": "web", "effect": "NoSchedule"},
    )
    assert "hunter2" not in repr(frame)


def test_a_flattened_fragment_gets_its_nesting_from_the_field_names():
    text = (
        "podAntiAffinity:\nrequiredDuringSchedulingIgnoredDuringExecution:\n- labelSelector:\nmatchLabels:\napp: db\n"
    )
    (spec,) = read_text(text + "topologyKey: rack\nnodeSelector:\ntier: data\n").fragments.specs
    (term,) = spec.pod_template.spec.affinity.pod_anti_affinity.required
    assert (term.label_selector.match_labels, term.topology_key) == ({"app": "db"}, "rack")
    assert spec.pod_template.spec.node_selector == {"tier": "data"}


def test_a_log_that_is_newest_first_is_turned_round():
    log = read_text((CASES / "pastes/07.txt").read_text()).log
    assert log[-1].message.startswith("Scale-up: setting group")
    assert log[-1].at.isoformat() == "2022-02-08T09:14:52.379786+00:00"


def test_unknown_lines_are_kept_verbatim():
    assert read_text("**Help**  me\u00a0 \n\nNo expansion options\n").unrecognised == ("**Help**  me\u00a0 ",)


@st.composite
def mangled(draw):
    parts = []
    for text in draw(st.lists(st.sampled_from(PASTES), min_size=1, max_size=3)):
        start, end = sorted(draw(st.integers(0, len(text))) for _ in range(2))
        parts += [text[:start], draw(st.text("\n\t {}[]:-\"'=#|0\0é", max_size=3)), text[end:]]
    return "".join(parts)


@settings(derandomize=True, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck))
@given(mangled())
def test_any_cut_and_splice_gives_an_answer_or_an_input_error(text):
    with suppress(InputError):
        analysis = replay([read_text(text)], Options())
        assert all(line in text for line in analysis.unrecognised)
        assert msgspec.json.decode(msgspec.json.encode(analysis))["schema"] == 1
