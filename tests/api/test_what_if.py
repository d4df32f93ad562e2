import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dashboard.cli.demo import RECORDINGS
from decisions.services.import_frames import import_frames
from decisions.sources.files import read_frames

PATH = "/api/v1/clusters/{cluster}/what-if/"


def ask(client, body):
    return client.post(PATH.format(cluster="prod"), body, "application/json")


def test_the_fix_leaves_nothing_stuck_and_nothing_is_stored(db, client, conforms):
    import_frames("prod", read_frames([RECORDINGS / "daemonset-overhead"]))
    with CaptureQueriesContext(connection) as queries:
        fixed, worse = (
            conforms(PATH, ask(client, {"requests": [f"shop/encoder=cpu={cpu}"]}), "post") for cpu in ("2820m", "2821m")
        )
    assert (fixed["placed"], fixed["stuck"]) == (1, [])
    assert (worse["placed"], [workload["cause"] for workload in worse["stuck"]]) == (0, ["daemonset-overhead"])
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}


@pytest.mark.parametrize(
    ("body", "detail"),
    [
        ("{}", "name a change"),
        ("[1]", "Expected a dictionary"),
        ("{", "JSON parse error"),
        ("[" * 100_000, "nested too deeply"),
        ('{"replica": []}', "replica: Not a known name"),
        ('{"replicas": "web=3"}', "replicas: Expected a list"),
        ('{"replicas": ["web=many"]}', "'many' is not a count"),
        ('{"manifest": "hello"}', "manifest: it holds something that is not a Kubernetes manifest"),
        ('{"replicas": ["web=3"]}', "prod has no snapshot yet"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_question_is_a_400(cluster, client, body, detail):
    response = ask(client, body)
    assert (response.status_code, detail in response.json()["detail"]) == (400, True)
