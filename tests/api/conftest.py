import pytest
from drf_spectacular.generators import SchemaGenerator
from jsonschema import Draft202012Validator

from tests.reports.conftest import prod as prod


@pytest.fixture(scope="session")
def schema():
    return SchemaGenerator().get_schema(request=None, public=True)


@pytest.fixture(scope="session")
def conforms(schema):
    """Checks an answer against the schema, and allows no field that the schema leaves out."""
    closed = {
        name: part | {"additionalProperties": False} if "properties" in part else part
        for name, part in schema["components"]["schemas"].items()
    }

    def check(path, response, method="get"):
        status = str(response.status_code) if response.status_code < 400 else "4XX"
        described = schema["paths"][path][method]["responses"][status]["content"]["application/json"]["schema"]
        Draft202012Validator(described | {"components": {"schemas": closed}}).validate(response.json())
        return response.json()

    return check


@pytest.fixture
def get(client):
    def ask(path, status=200, **parameters):
        response = client.get(f"/api/v1/{path}", parameters)
        assert response.status_code == status, response.content
        return response.json()

    return ask
