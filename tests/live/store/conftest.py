import json

import pytest

from tests.live.stack import Stack


@pytest.fixture
def one_machine(kubeconfig):
    with Stack(KUBECONFIG=kubeconfig) as stack:
        yield stack
        print(stack.output)


@pytest.fixture
def fleet(kubeconfig, database_url, redis):
    """Declares the cluster as prod, with one second between collections. Nothing is started."""
    context = json.loads(kubeconfig.read_text())["current-context"]
    with Stack.fleet(database_url, redis.url, KUBECONFIG=kubeconfig) as stack:
        stack.configure(f"clusters: [{{name: prod, context: {context}, interval: 1}}]")
        yield stack
        print(stack.output)
