"""What-if as a gate on deployments: manifests as they come, and what the change alone makes worse."""

from random import Random

import pytest
import yaml
from msgspec.structs import replace

from dashboard.cli.what_if_markdown import as_markdown
from decisions.diagnosis.verdict import Fix
from decisions.diagnosis.whatif import Baseline, parse_changes
from decisions.sources.files import read_manifests
from tests.builders import container, context, controller, manifest, pod, pods, spread
from tests.diagnosis.test_what_if import stuck, three_zones


def ask(*manifests, beside=(), **changes):
    given = read_manifests(yaml.safe_dump_all(manifests)) if manifests else None
    return Baseline(context(three_zones(), *beside)).forecast(parse_changes(manifests=given, **changes))


def hpa(name, least, most=50):
    spec = {"scaleTargetRef": {"kind": "Deployment", "name": name}, "minReplicas": least, "maxReplicas": most}
    return manifest("HorizontalPodAutoscaler", name, "shop", spec=spec)


@pytest.mark.parametrize(("replicas", "started"), [(None, 5), (2, 5), (7, 7), (90, 50), (0, 0)])
def test_an_hpa_bounds_the_replicas_wherever_it_is(replicas, started):
    made = controller("Deployment", "new", "10m", "1Mi", replicas)
    assert ask(made, hpa("new", 5)).pods == ask(made, beside=[hpa("new", 5)]).pods == started


def test_a_scaler_alone_scales_what_runs_or_raises_a_doubt():
    keda = manifest("ScaledObject", "x", "shop", spec={"scaleTargetRef": {"name": "web"}, "minReplicaCount": 5})
    assert ask(keda).pods == ask(hpa("web", 5)).pods == 2
    assert ask(hpa("gone", 5)).outcome == "cannot-tell"


def test_an_unchanged_template_restarts_no_pod():
    web = controller("Deployment", "web", "3", replicas=3)
    assert (ask(web, beside=[web]).pods, ask(web).pods) == (0, 3)


def test_only_injected_containers_are_carried_over():
    written = controller("Deployment", "api", containers=[container(), container(name="removed")])
    running = pod("api-0", on="a", containers=[container("0"), container("0", name="removed"), container(name="agent")])
    assert stuck(ask(controller("Deployment", "api", "3"), beside=[written, running])) == []
    assert stuck(ask(controller("Deployment", "api", "3001m"), beside=[written, running])) == [
        ("api", "pod-too-large", 1)
    ]


def test_a_new_workload_gets_its_namespaces_sidecar_unless_it_opts_out():
    meshed = manifest("Namespace", "shop", labels={"istio-injection": "enabled"})
    beside = [meshed, pod("api-0", on="a", containers=[container("0"), container(name="istio-proxy")])]
    made = controller("Deployment", "new", "3500m")
    assert stuck(ask(made, beside=beside)) == [("new", "pod-too-large", 1)]
    assert stuck(ask(controller("Deployment", "web", "3500m"), beside=beside)) == [("web", "pod-too-large", 3)]
    made["spec"]["template"]["metadata"]["annotations"] = {"sidecar.istio.io/inject": "false"}
    assert stuck(ask(made, beside=beside)) == []


def test_a_limit_range_gives_requests_to_containers_without():
    ranged = manifest("LimitRange", "d", "shop", spec={"limits": [{"type": "Container", "default": {"cpu": "5"}}]})
    bare = controller("Deployment", "new", containers=[{"name": "main"}])
    assert stuck(ask(bare, ranged)) == stuck(ask(bare, beside=[ranged])) == [("new", "pod-too-large", 1)]
    assert stuck(ask(bare)) == stuck(ask(controller("Deployment", "new"), ranged)) == []


def test_defaults_that_running_pods_got_are_carried_over():
    bare = controller("Deployment", "web", containers=[{"name": "main"}])
    assert (
        ask(
            controller("Deployment", "web", replicas=4, containers=[{"name": "main", "image": "2"}]), beside=[bare]
        ).nodes
        == 1
    )


def test_the_namespace_is_the_one_given_or_the_only_match():
    web = controller("Deployment", "web", "9", namespace=None)
    assert [(one.namespace, len(one.pods)) for one in ask(web).stuck] == [("shop", 3)]
    assert [(one.namespace, len(one.pods)) for one in ask(web, namespace="qa").stuck] == [("qa", 1)]
    new = controller("Job", "new", "9", namespace=None)
    assert [ask(new, *more).stuck[0].namespace for more in ([], [controller("Job", "x", namespace="qa")])] == [
        "default",
        "qa",
    ]
    twice = ask(controller("Deployment", "web", namespace=None), beside=[pod("web-0", on="a", namespace="qa")])
    assert twice.outcome == "cannot-tell"


def test_workloads_of_one_name_keep_their_own_pods():
    assert ask(controller("Job", "new", "9"), controller("Deployment", "new")).pods == 2


@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        ({"replicas": ["web=4"]}, "no-worse"),
        ({"replicas": ["big=2"]}, "no-worse"),
        ({"replicas": ["big=4"]}, "worse"),
        ({"requests": ["big=cpu=10"]}, "worse"),
        ({"replicas": ["big=2"], "requests": ["big=cpu=10"]}, "worse"),
    ],
)
def test_only_what_the_change_makes_worse_counts(change, outcome):
    forecast = ask(beside=[pod("big-old", "100m", on="a", age=99), pods("big", 2, "9")], **change)
    assert (forecast.outcome, bool(forecast.stuck_before)) == (outcome, outcome == "no-worse")


@pytest.mark.parametrize("seed", range(10))
def test_a_shared_baseline_answers_as_a_fresh_and_rebuilt_one_does(seed):
    rng = Random(seed)
    items = [
        three_zones(topologySpreadConstraints=spread("web") * rng.randint(0, 1)),
        pods("api", rng.randint(1, 5), "2"),
    ]
    shared = Baseline(context(items))
    rebuilds = read_manifests("kind: Namespace\nmetadata: {name: other}")
    for _ in range(5):
        change = {
            "replicas": [f"{rng.choice(['web', 'api'])}={rng.randint(0, 20)}"],
            "maxima": [f"a={rng.randint(1, 6)}"],
        }
        fresh = Baseline(context(items)).forecast(parse_changes(manifests=rebuilds, **change))
        again = shared.forecast(parse_changes(**change))
        assert (again.summary, again.groups, stuck(again)) == (fresh.summary, fresh.groups, stuck(fresh))


def test_markdown_keeps_text_from_a_manifest_as_text():
    text = "\n".join(as_markdown(ask(controller("Job", "<b>[a](b)\n# x| @team", "9"), manifest("![i](//e)", "x"))))
    assert text.startswith("### Whyscale: The change would leave pods stuck")
    assert r"\<b\>\[a\](b) \# x\| `@team`" in text
    assert r"!\[i\](//e)" in text


def test_markdown_heads_each_fix_by_its_kind_and_puts_a_check_last():
    forecast = ask(controller("Job", "big", "9"))
    check = Fix(summary="Read the quota.", when="check", command="kubectl get quota")
    now, lasting = Fix(summary="Add a node.", when="now"), Fix(summary="Ask for less.", verified=True)

    def shown(*fixes):
        workloads = tuple(replace(one, fixes=fixes) for one in forecast.stuck)
        lines = as_markdown(replace(forecast, stuck=workloads))
        return [line for line in lines if any(fix.summary in line for fix in fixes)]

    verified = "- Fix (verified by a re-run): Ask for less."
    assert shown(check, lasting) == [verified, "- Check: Read the quota. `kubectl get quota`"]
    assert shown(check, lasting, now, now) == ["- Fix now: Add a node.", verified]
