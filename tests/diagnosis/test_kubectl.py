import pytest

from decisions.diagnosis.wording.kubectl import in_context


@pytest.mark.parametrize(
    ("command", "context", "expected"),
    [
        ("kubectl get pods", "", "kubectl get pods"),
        ("kubectl get pods", "a b;c", "kubectl --context='a b;c' get pods"),
        ("kubectl patch x && kubectl delete y", "p", "kubectl --context=p patch x && kubectl --context=p delete y"),
        ("kubectl patch -p 'it'\"'\"'s; kubectl x'", "p", "kubectl --context=p patch -p 'it'\"'\"'s; kubectl x'"),
        ("aws autoscaling --name kubectl x", "p", "aws autoscaling --name kubectl x"),
    ],
)
def test_each_kubectl_that_runs_gets_the_context(command, context, expected):
    assert in_context(command, context) == expected
