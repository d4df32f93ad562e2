import json
import shutil
import subprocess
from graphlib import TopologicalSorter

import pytest
import urllib3

from tests.live.deploy.containers import Containers
from tests.live.processes import ROOT, find_program

SECRETS = {"WHYSCALE_SECRET_KEY": "0123456789abcdef" * 4, "POSTGRES_PASSWORD": "p@ss/word"}


def compose_config(folder, variables):
    shutil.copy(ROOT / "docker-compose.yml", folder)
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    command = [find_program("docker-compose"), "config", "--format", "json"]
    return subprocess.run(command, cwd=folder, env={"HOME": str(folder)}, capture_output=True, text=True)


@pytest.mark.parametrize("left_out", SECRETS)
def test_there_is_no_default_secret(tmp_path, left_out):
    result = compose_config(tmp_path, {name: value for name, value in SECRETS.items() if name != left_out})
    assert result.returncode != 0
    assert left_out in result.stderr


def test_only_the_web_port_is_published_and_only_workers_get_the_kubeconfig(tmp_path):
    services = json.loads(compose_config(tmp_path, SECRETS).stdout)["services"]
    ports = [(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", [])]
    assert ports == [("web", "127.0.0.1")]
    assert [name for name, service in services.items() if "kubeconfig" in str(service.get("volumes"))] == ["worker"]


def test_its_commands_and_health_checks_make_a_working_fleet(
    tmp_path, control_plane, kubeconfig, postgres, database_url, redis
):
    (tmp_path / "config").mkdir()
    (tmp_path / "config/whyscale.yaml").write_text("clusters:\n  - {name: prod, context: live}\n")
    shutil.copy(kubeconfig, tmp_path / "config/kubeconfig")
    control_plane.admin.create_node("first")
    services = json.loads(compose_config(tmp_path, SECRETS).stdout)["services"]
    places = {
        "postgres:5432/whyscale": database_url.partition("@")[2],
        "redis:6379": f"127.0.0.1:{redis.port}",
        "5432": postgres.port,
        "6379": redis.port,
        **{mount["target"]: mount["source"] for mount in services["worker"]["volumes"]},
    }
    order = TopologicalSorter({name: service.get("depends_on", {}) for name, service in services.items()})
    with Containers(places) as containers:
        containers.environment["WHYSCALE_DATABASE_URL"] = database_url
        for service in map(services.get, order.static_order()):
            if "build" in service:
                containers.launch(service["command"], service["environment"])
            if check := service.get("healthcheck"):
                containers.execute(check["test"][1:])
        assert containers.wait_for_collection() == ["prod"]

        token = containers.execute(["whyscale", "token", "add", "ci"], services["web"]["environment"]).strip()
        clusters = f"{containers.url}/api/v1/clusters/"
        assert urllib3.request("GET", clusters).status == 401
        assert b'"prod"' in urllib3.request("GET", clusters, headers={"Authorization": f"Bearer {token}"}).data

        postgres.stop()
        with pytest.raises(AssertionError, match="503"):
            containers.execute(services["web"]["healthcheck"]["test"][1:])
