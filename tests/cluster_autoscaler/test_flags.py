import shlex
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decisions.cluster_autoscaler.flags import Flags, parse_command
from decisions.cluster_autoscaler.installation import find_installation
from decisions.cluster_autoscaler.versions import Version
from tests.cluster_autoscaler.builders import autoscaler_pod, cluster_of, deployment, lease, node

WORDS = ["./cluster-autoscaler", "-v", "4", "--force-ds", "--nodes=1:5:a", "--nodes", "0:9:b"]
WORDS += ["--expendable-pods-priority-cutoff", "-20", "--scale-down-enabled=false", "--scan-interval=1m30s"]
SCRIPT = "login --password=secret && exec " + " \\\n  ".join(WORDS) + " | tee -a log"


@pytest.mark.parametrize("words", [WORDS, ["/bin/sh", "-ec", SCRIPT]])
def test_every_way_to_write_a_command(words):
    flags = Flags(parse_command(words))
    assert (flags.integer("v"), flags.integer("expendable-pods-priority-cutoff")) == (4, -20)
    assert (flags.enabled("force-ds"), flags.enabled("scale-down-enabled")) == (True, False)
    assert flags.duration("scan-interval") == timedelta(seconds=90)
    assert flags.named_bounds("nodes") == {"a": (1, 5), "b": (0, 9)}
    assert len(flags.given) == 6


def test_defaults_follow_the_version():
    assert not Flags().known
    assert Flags(None, Version(1, 32, 9)).items("expander") == ("random",)
    assert Flags(None, Version(1, 33, 0)).items("expander") == ("least-waste",)


def test_limits():
    flags = Flags().changed("cores-total", "2:64").changed("gpu-total", "t4:0:16")
    assert (flags.bounds("cores-total"), flags.named_bounds("gpu-total")) == ((2, 64), {"t4": (0, 16)})


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text("x$()-: \"'") | st.sampled_from(["nan", "inf", "1e999"]))
def test_an_unreadable_value_means_the_default(value):
    flags = Flags(dict.fromkeys(("max-nodes-per-scaleup", "scan-interval", "cores-total", "leader-elect"), (value,)))
    assert flags.integer("max-nodes-per-scaleup") == 1000
    assert flags.duration("scan-interval") == timedelta(seconds=10)
    assert flags.bounds("cores-total") == (0, 320000)
    assert flags.enabled("leader-elect")


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.dictionaries(st.from_regex(r"[a-z]{2,8}", fullmatch=True), st.text("ab=,: '"), min_size=1))
def test_a_shell_string_gives_the_same_flags(values):
    words = ["./cluster-autoscaler", *(f"--{name}={value}." for name, value in values.items())]
    expected = {name: (f"{value}.",) for name, value in values.items()}
    assert parse_command(words) == parse_command(["sh", "-c", shlex.join(words)]) == expected


def test_the_leader_is_the_holder_of_the_lease():
    pods = autoscaler_pod("--v=2"), autoscaler_pod("--v=4", name="ca-7d-b")
    found = find_installation(cluster_of(*pods, lease(0, "ca-7d-b"), deployment(2)))
    assert (found.leader.name, found.flags.integer("v"), found.controller.name) == ("ca-7d-b", 4, "ca")
    assert (found.container, found.namespace, found.region) == ("cluster-autoscaler", "kube-system", "us-west-2")
    assert find_installation(cluster_of(*pods)).leader is None


@pytest.mark.parametrize(
    ("tag", "version"), [(":v1.28.7-eks@sha256:1.2", "1.28.7"), (":latest", "None"), (":9.4.0", "None")]
)
def test_the_version_comes_from_the_tag(tag, version):
    pod = autoscaler_pod(image=f"10.0.0.1:5000/cluster-autoscaler{tag}")
    assert str(find_installation(cluster_of(pod)).version) == version


def test_it_is_hidden_on_a_managed_platform_unless_it_is_seen():
    aks = node(labels={"kubernetes.azure.com/agentpool": "a"})
    assert find_installation(cluster_of(aks)).hidden
    assert not find_installation(cluster_of(aks, autoscaler_pod())).hidden
    assert not find_installation(cluster_of(node())).hidden
