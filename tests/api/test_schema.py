from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.validation import validate_schema


def test_the_schema_is_valid_and_generates_with_no_warning(client, db):
    GENERATOR_STATS.reset()
    schema = client.get("/api/v1/schema/").json()
    validate_schema(schema)
    assert not GENERATOR_STATS
    assert all(path.startswith("/api/v1/") for path in schema["paths"])


def test_a_wrong_path_is_answered_in_json(client, db):
    assert client.get("/api/v1/nothing/").json() == {"detail": "There is no such endpoint. See /api/v1/docs/."}
    assert client.get("/api/v1/schema?a=1")["Location"] == "/api/v1/schema/?a=1"


def test_an_unknown_parameter_is_refused(client, db):
    assert client.get("/api/v1/").json()["schema"] == "http://testserver/api/v1/schema/"
    refused = client.get("/api/v1/?x=1")
    assert (refused.status_code, refused.json()["detail"]) == (400, "x: Not a known name. None is taken here.")


def test_the_released_key_needs_person_keeps_its_name(client, db):
    schemas = client.get("/api/v1/schema/").json()["components"]["schemas"]
    for name in ("DecisionEntry", "DecisionDetail", "CauseTotal", "Explanation"):
        assert "needs_person" in schemas[name]["properties"]
