"""Pastes of the kinds that public reports hold: parts of messages, redacted names and errors in unknown words."""

import pytest

from decisions.cluster.errors import InputError
from decisions.diagnosis.frame import Options
from decisions.diagnosis.replay import replay
from decisions.sources.files import read_text
from tests.cases.scoring import RECORDINGS


def explained(text, version=None):
    return replay([read_text(text)], Options(version))


def causes(analysis):
    verdicts = {verdict.cause for verdict in (*analysis.workloads, *analysis.findings)}
    return verdicts | {node.stays for node in analysis.nodes if node.stays}


def logged(*messages, level="I"):
    lines = (f"{level}0304 10:00:{second:02}.000000  1 core.go:9] {text}" for second, text in enumerate(messages))
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("... predicateName=TaintToleration; reasons: node(s) had untolerated taint {a: b}", "untolerated-taint"),
        ("It ends with predicate checking error: Insufficient ephemeral-storage", "template-missing-resource"),
        ("1 node(s) had untolerated taint {a: b}, 2 max node group size reached", "max-size-reached"),
        ("The log says: Skipping node group web - max size reached", "max-size-reached"),
        ("pod with local storage present: cache-0", "pod-local-storage"),
        ("Pod is blocking scale down because it's not backed by a controller", "pod-not-replicated"),
        ("failed to increase node group size: VcpuLimitExceeded: too many vCPUs", "cloud-quota"),
        ("Found 1 instances with errorCode OutOfResource.QUOTA_EXCEEDED in nodeGroup web", "cloud-quota"),
        ("errorCode: OutOfResource\nerrorMessage: ZonalAllocationFailed", "cloud-capacity"),
        ("Can't build node from template for web, won't be able to scale from 0: no image", "autoscaler-error"),
        ("failed to create rancher cloud provider: no such cluster", "autoscaler-error"),
        ('pod-1 10:00 {"caller":"a/b.go:1","message":"Skipping node group a - max size reached"}', "max-size-reached"),
    ],
)
def test_a_part_of_a_message_gives_its_cause(text, cause):
    assert causes(explained(text)) == {cause}


@pytest.mark.parametrize("name", ["<my group>", "[redacted name]", "****", "xxx"])
def test_a_redacted_name_is_still_a_name(name):
    assert causes(explained(logged(f"Skipping node group {name} - max size reached"))) == {"max-size-reached"}
    upcoming = logged(f"Pod a/web-0 can be moved to template-node-for-{name}-upcoming-0")
    assert causes(explained(upcoming)) == {"scale-up-in-progress"}


@pytest.mark.parametrize("text", [logged("the widget broke", level="E"), "Failed to turn it: the widget broke"])
def test_an_unknown_error_is_quoted(text):
    (finding,) = explained(text).findings
    assert finding.cause == "unknown"
    assert "the widget broke" in finding.evidence[0].text
    beside = explained(f"{text}\n\n{logged('Skipping node group web - max size reached')}")
    assert causes(beside) == {"max-size-reached"}
    assert any("the widget broke" in gap for gap in beside.gaps)


@pytest.mark.parametrize(
    ("resource", "version", "certainty"),
    [
        ("csinodes", "1.33", "likely"),
        ("csinodes", None, "possible"),
        ("csinodes", "1.32", None),
        ("pods", "1.32", "likely"),
    ],
)
def test_a_forbidden_watch_is_fatal_only_where_it_is_waited_for(resource, version, certainty):
    error = f'{resource} is forbidden: User "system:serviceaccount:a:b" cannot list resource "{resource}"'
    analysis = explained(logged(error, level="E"), version)
    assert [finding.certainty for finding in analysis.findings] == ([certainty] if certainty else [])
    assert certainty or any(resource in gap for gap in analysis.gaps)


@pytest.mark.parametrize(
    ("following", "outcome"),
    [
        (["Scale up in group web finished successfully in 1m"], "ready"),
        (["Scale up in group other finished successfully in 1m"], "in-progress"),
        (["Failed to scale up: no", "Scale up in group web finished successfully in 1m"], "failed"),
        (["Scale-up timed out for node group web after 15m"], "timed-out"),
        (
            ["Decreasing size of web, expected=2 current=1", "Scale up in group web finished successfully in 1m"],
            "unknown",
        ),
    ],
)
def test_a_log_alone_gives_the_outcome(following, outcome):
    (scale_up,) = explained(logged("Final scale-up plan: [{web 1->2 (max: 5)}]", *following)).scale_ups
    assert scale_up.outcome == outcome


@pytest.mark.parametrize(
    ("recording", "suspect"), [("weighted-instances", "weighted-capacity"), ("daemonset-pod-pending", "daemonset-pod")]
)
def test_a_log_that_cannot_tell_says_so(recording, suspect):
    text = "".join(path.read_text() for path in sorted((RECORDINGS / recording).glob("*/autoscaler.log")))
    (workload,) = explained(text).workloads
    assert (workload.cause, workload.suspects[0]) == ("unknown", suspect)


def test_a_manifest_of_another_kind_is_not_unrecognised():
    service = "---\n# Source: a/service.yaml\napiVersion: v1\nkind: Service\nmetadata:\n  name: web\n"
    assert read_text(f"{logged('No unschedulable pods')}\n{service}").unrecognised == ()


@pytest.mark.parametrize("before", ["", "Here is the list.\n\n"])
@pytest.mark.parametrize("end", ["    name: a\n", "    name: 'a"])
def test_a_yaml_list_that_was_cut_is_an_error(before, end):
    with pytest.raises(InputError, match="cut short"):
        read_text(f"{before}apiVersion: v1\nitems:\n- apiVersion: v1\n  kind: Node\n  metadata:\n{end}")


def test_a_quoted_cloud_error_explains_a_pod_that_karpenter_does_not_mention():
    text = """LAST SEEN   TYPE     REASON   OBJECT   MESSAGE
5m   Normal   Unconsolidatable   nodeclaim/default-abcde   Can't replace with a cheaper node
4m   Warning   FailedScheduling   pod/web-0   0/3 nodes are available: 3 Insufficient cpu.

VcpuLimitExceeded: You have requested more vCPU capacity than your current vCPU limit
"""
    (workload,) = explained(text).workloads
    assert (workload.autoscaler, workload.cause, workload.certainty) == ("karpenter", "cloud-quota", "possible")
