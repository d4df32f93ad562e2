"""What the other live tests take for granted."""

import psycopg
import pytest

from tests.live.admin import Admin
from tests.live.processes import ROOT, answers, find_program, wait_until


def test_the_scheduler_binds_what_fits_and_cleaning_leaves_nothing(kube):
    kube.create_node("small", cpu="2")
    kube.create_deployment("web", namespace="shop", replicas=3, cpu="900m")
    kube.wait_for_pods("web", bound=2, unschedulable=1)
    kube.clean()
    assert kube.list("Pod") == kube.list("Node") == kube.list("Deployment", "apps/v1") == []


def test_the_shipped_role_reads_and_does_nothing_else(control_plane):
    reader = Admin(control_plane.api_server.url, control_plane.reader_token, control_plane.api_server.certificate)

    def may(verb, resource, namespace="kube-system"):
        resource, _, subresource = resource.partition("/")
        attributes = {"verb": verb, "resource": resource, "subresource": subresource, "namespace": namespace}
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        return reader.request("POST", path, {"spec": {"resourceAttributes": attributes}})["status"]["allowed"]

    assert may("watch", "pods", "")
    assert may("get", "pods/log")
    assert not may("get", "pods/log", "default")
    assert not may("list", "configmaps", "default")
    assert not may("get", "secrets")
    assert not may("delete", "pods")
    assert not may("get", "pods/proxy")
    control_plane.admin.apply((ROOT / "deploy/rbac-metrics.yaml").read_text())
    assert wait_until(lambda: may("get", "pods/proxy"))


def test_a_restart_keeps_data_and_port(control_plane, redis, postgres, database_url, alertmanager):
    control_plane.admin.create_node("kept")
    redis.client().set("kept", "yes")
    with psycopg.connect(database_url) as connection:
        connection.execute("CREATE TABLE kept AS SELECT 'yes' AS value")
    for service in (control_plane.api_server, redis, postgres, alertmanager):
        service.stop()
        assert not service.is_ready()
        service.start()
    assert [node["metadata"]["name"] for node in control_plane.admin.list("Node")] == ["kept"]
    assert redis.client().get("kept") == b"yes"
    with psycopg.connect(database_url) as connection:
        assert connection.execute("SELECT value FROM kept").fetchall() == [("yes",)]
    assert answers(f"{alertmanager.url}/api/v2/alerts")


def test_script_errors_in_a_page_are_seen(page, page_errors):
    page.set_content("<script>console.error('logged'); throw new Error('thrown')</script>")
    page.evaluate("1")
    assert page_errors == ["logged", "thrown"]


def test_a_missing_program_fails():
    with pytest.raises(FileNotFoundError, match="make test-live"):
        find_program("no-such-program")
