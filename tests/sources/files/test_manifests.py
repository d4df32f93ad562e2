import pytest
import yaml

from decisions.cluster.errors import InputError
from decisions.sources.files import read_manifests
from tests.builders import controller, manifest


def kinds(*manifests):
    return [
        (item.kind, len(item.spec.template.spec.containers)) for item in read_manifests(yaml.safe_dump_all(manifests))
    ]


def test_a_cron_job_is_one_run_and_other_letter_case_is_read():
    nightly = manifest("CronJob", "nightly", "shop", spec={"jobTemplate": {"spec": controller("Job", "x")["spec"]}})
    service = manifest("Service", "web", "shop", spec={"ports": []})
    assert kinds(nightly, service, controller("deployment", "web")) == [("Job", 1), ("Deployment", 1)]


def test_a_workload_that_is_not_modelled_is_never_dropped_in_silence():
    with pytest.raises(InputError, match="'Rollout' is not a kind of workload"):
        kinds(controller("Deployment", "web"), controller("Rollout", "api"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("kind: Pod\nmetadata:\n\tname: a\n", "line 3: it is indented with a tab"),
        ("```yaml\nkind: Pod\n```\n", "line 1: it has a Markdown fence"),
        ("apiVersion:\xa0v1\nkind: Pod\n", "line 2: it has a no-break space"),
    ],
)
def test_damage_from_pasting_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        read_manifests(text)
