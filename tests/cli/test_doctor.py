import pytest
from msgspec.structs import replace

from dashboard.cli.doctor.check import Result
from dashboard.cli.doctor.cluster import check_frame
from dashboard.cli.main import main
from decisions.cluster.nodes import Node
from decisions.cluster.state import ClusterState
from decisions.cluster.wire import Metadata
from decisions.diagnosis.frame import Gap, Options, Source
from decisions.providers.aws.replies import AwsReplies
from decisions.sources.live import Connection
from tests import factories
from tests.sources.recorded import frames_of


def problems(frame, **options):
    checks = check_frame(frame, Connection(), Options(**options), [])
    return {check.subject: check for check in checks if check.result is not Result.OK}


@pytest.fixture
def frame():
    return frames_of("healthy-cycle")[0]


def test_a_sound_cluster_has_no_problem(frame):
    assert problems(frame) == {}


@pytest.mark.parametrize("recording", ["autoscaler-down", "wrong-region"])
def test_an_autoscaler_that_cannot_act_fails(recording):
    checks = check_frame(frames_of(recording)[-1], Connection(), Options(), [])
    assert [check.result for check in checks if check.subject == "autoscaler"] == [Result.FAIL]


def test_version_skew_warns(frame):
    found = problems(replace(frame, server_version="v1.99.0"))
    assert {subject: check.result for subject, check in found.items()} == {"version": Result.WARN}


def test_a_quiet_log_gets_its_flag(frame):
    pod = frame.cluster.autoscaler_pods[0]
    quiet = replace(pod, process=replace(pod.process, command=("./cluster-autoscaler", "--v=1")))
    [check] = problems(replace(frame, cluster=ClusterState([*frame.cluster.objects(), quiet]), log=())).values()
    assert "--v=1" in check.text
    assert "Set --v=4" in check.text


def test_nodes_in_no_group_are_named_until_their_label_is(frame):
    extra = [Node(Metadata("stray", labels={"pool": "a"})), Node(Metadata("k", labels={"karpenter.sh/nodepool": "a"}))]
    frame = replace(frame, cluster=ClusterState([*frame.cluster.objects(), *extra]))
    assert "(stray). Set the cluster's --group-label" in problems(frame)["groups"].text
    assert problems(frame, group_label="pool") == {}


def test_missing_pods_fail_and_a_missing_cloud_only_warns(frame):
    gaps = (Gap(Source.CLUSTER, "No pods."), Gap(Source.CLOUD, "No credentials."))
    found = problems(
        replace(frame, cluster=ClusterState(frame.cluster.nodes.values()), replies=AwsReplies(), gaps=gaps)
    )
    assert (found["objects"].result, found["AWS"].result) == (Result.FAIL, Result.WARN)
    assert "No status ConfigMap" in found["status"].text


def test_with_no_cluster_it_says_what_is_missing(db, capsys):
    assert main(["doctor"]) == 1
    output = " ".join(capsys.readouterr().out.split())
    assert "ok database" in output
    assert "FAIL access There is no current kube context." in output


def test_every_declared_cluster_is_checked(db, settings, tmp_path, capsys):
    factories.cluster("by-command", context="one")
    settings.CONFIG_FILE = str(tmp_path / "whyscale.yaml")
    (tmp_path / "whyscale.yaml").write_text("clusters: [{name: in-file, context: two}]")
    assert main(["doctor"]) == 1
    output = " ".join(capsys.readouterr().out.split())
    assert "Cluster by-command FAIL access There is no kube context 'one'" in output
    assert "Cluster in-file FAIL access There is no kube context 'two'" in output

    (tmp_path / "whyscale.yaml").write_text("clusters: [{name: in-file, contxt: two}]")
    assert main(["doctor"]) == 1
    assert "FAIL configuration" in " ".join(capsys.readouterr().out.split())
