import json

import pytest

from tests.live.sources.helpers import Autoscaler, Watcher
from tests.live.sources.servers import Kubelet, Proxy


@pytest.fixture
def admin(control_plane):
    return control_plane.admin


@pytest.fixture
def watcher(admin, kubeconfig):
    return Watcher(kubeconfig)


@pytest.fixture
def proxy(control_plane):
    with Proxy(control_plane.api_server) as started:
        yield started
    assert {method for method, _ in started.requests} <= {"GET"}


@pytest.fixture
def proxied(proxy, kubeconfig, tmp_path):
    """A watcher whose requests pass through `proxy`."""
    config = json.loads(kubeconfig.read_text())
    config["clusters"][0]["cluster"] = {"server": proxy.url}
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    return Watcher(tmp_path / "kubeconfig")


@pytest.fixture
def autoscaler(control_plane):
    with Kubelet(control_plane.api_server) as kubelet:
        yield Autoscaler(control_plane.admin, kubelet)
