import pytest

from decisions.cluster.errors import InputError
from decisions.models import Cluster
from decisions.services.clusters import ClusterSpec, add_cluster, named_after_context, remove_cluster
from decisions.services.configuration import apply_configuration
from decisions.services.record import record
from tests import factories as make

FLEET = """\
clusters:
  - name: prod
    context: prod-admin
    interval: 30
    autoscaler_version: "1.30"
    aws_region: eu-west-1
    aws_role: arn:aws:iam::111122223333:role/whyscale
  - name: here
    in_cluster: true
    group_label:
"""


@pytest.fixture
def apply(db, settings, tmp_path):
    settings.CONFIG_FILE = str(tmp_path / "whyscale.yaml")

    def write_and_apply(text, encoding="utf-8"):
        (tmp_path / "whyscale.yaml").write_bytes(text.encode(encoding))
        apply_configuration()

    return write_and_apply


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_file_declares_clusters(apply, encoding):
    apply(FLEET.replace("\n", "\r\n"), encoding)
    here, prod = Cluster.objects.all()
    assert (here.connection.in_cluster, here.interval, here.options.group_label) == (True, 15, None)
    assert (prod.connection.context, prod.connection.aws_region) == ("prod-admin", "eu-west-1")
    assert (prod.interval, prod.options.autoscaler_version) == (30, "1.30")


@pytest.mark.parametrize("empty", ["", "clusters:\n#  - name: prod\n", "clusters: []"])
def test_a_cluster_that_leaves_the_file_keeps_its_history(apply, empty):
    apply(FLEET)
    add_cluster(ClusterSpec(name="by-hand", context="other"))
    record(Cluster.objects.get(name="prod"), make.full_analysis())
    apply(empty)
    assert [cluster.name for cluster in Cluster.objects.filter(watched=True)] == ["by-hand"]
    apply(FLEET)
    assert Cluster.objects.get(name="prod", watched=True).decisions.count() == 1


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("{name: a, contxt: b}", "in clusters[1], there is no setting called `contxt`"),
        ("{context: b}", "in clusters[1], it needs `name`"),
        ("{name: a, context: b, interval: 30s}", "in clusters[1].interval, expected a whole number, got text"),
        ("{name: a, context: b, interval: 0}", "a needs an interval from 1 to 3600"),
        ("{name: a, context: b, autoscaler_version: 1.30}", "in quotes"),
        ("{name: a, context: b, autoscaler_version: newest}", "such as 1.30"),
        ("{name: a, context: b, aws_role: reader}", "ARN"),
        ('{name: a, context: "b\\0"}', "control character"),
        ("{name: a}", "either a kube context or"),
        ("{name: a, context: b, in_cluster: true}", "either a kube context or"),
        ("{name: ../a, context: b}", "cannot name a cluster"),
        ("{name: good, context: b}", "good is declared 2 times"),
        ("prod", "expected a mapping, got text"),
        ("{name: [", "not valid YAML on line"),
        ("{name: a, context: b}\nclustres: []", "no setting called `clustres`"),
        ("{name: a, context: b}\n---\nclusters: []", "several YAML documents"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(apply, entry, words):
    with pytest.raises(InputError, match=r"whyscale\.yaml: ") as refusal:
        apply(f"clusters:\n- {{name: good, context: c}}\n- {entry}\n")
    assert words in str(refusal.value)
    assert not Cluster.objects.exists()


def test_a_missing_file_unwatches_nothing(apply, settings):
    apply(FLEET)
    settings.CONFIG_FILE += ".gone"
    with pytest.raises(InputError, match="WHYSCALE_CONFIG"):
        apply_configuration()
    assert Cluster.objects.filter(watched=True).count() == 2


def test_what_the_file_declares_is_changed_only_there(apply):
    apply(FLEET)
    with pytest.raises(InputError, match="configuration file"):
        remove_cluster("prod", purge=True)
    with pytest.raises(InputError, match="configuration file"):
        add_cluster(ClusterSpec(name="prod", context="other"))


def test_contexts_with_one_last_part_keep_separate_histories(db):
    def watch(region):
        spec = named_after_context(ClusterSpec(name="", context=f"arn:aws:eks:{region}:111122223333:cluster/prod"))
        return add_cluster(spec, Cluster.Origin.SERVE).name

    first, second = watch("eu-west-1"), watch("us-east-1")
    assert first == "prod"
    assert second.startswith("prod-")
    assert (watch("us-east-1"), watch("eu-west-1")) == (second, first)
