"""No parameter or body gives a 500. The API is walked by its schema, and the pages by their links and forms."""

import re
from html import unescape
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import pytest
from drf_spectacular.generators import SchemaGenerator

from decisions.alerts.evaluate import evaluate_records
from decisions.services.import_frames import import_frames
from decisions.sources.files import read_frames
from tests.fuzz import mutate, samples
from tests.reports import sample_history

_FIELD = re.compile(r'(?s)(<(?:input|select|textarea|button)[^>]*? name="(\w+)"[^>]*>)(?=(.{0,200}))')
_KINDS = {"name": "new", "cluster": "prod", "since": "3h", "q": "e", "after": "5m", "duration": "1h", "for": "1h"}
_KINDS |= {"url": "https://receiver.invalid/", "comment": "why"}
_KINDS |= {"replicas": "shop/app0a=2", "requests": "shop/app0a=cpu=2,memory=4Gi", "to_version": "1.30"}
_KINDS |= {"manifest": samples.text_of(samples.FORECASTS[0] / "change.json"), "add_group": "big=cpu=8,memory=8Gi,max=5"}
_KINDS |= {"when": "workload-stuck", "text": samples.text_of(samples.PASTES[0])}


@pytest.fixture
def stored(db, clock, client):
    clock.now = sample_history.minute(120)
    prod = sample_history.record_history()
    import_frames("imported", read_frames([samples.FORECASTS[0] / "before"]), pasted_at=clock.now)
    channel = {"name": "odd", "kind": "webhook", "url": _KINDS["url"]}
    client.post("/api/v1/channels/", channel, "application/json")
    evaluate_records(prod, clock.now)


def _odd(random, usual=""):
    if usual and random.random() < 0.6:
        return mutate.odd_like(usual, random)
    return random.choice(random.choice([mutate.NUMBERS, mutate.AMOUNTS, mutate.TIMES, mutate.DURATIONS, mutate.TEXTS]))


def _query(values):
    return urlencode({name: mutate.as_bytes(str(value)) for name, value in values.items()})


def _example(name, described, schema, random):
    """A value that the schema allows."""
    if "$ref" in described:
        return _example(name, schema["components"]["schemas"][described["$ref"].split("/")[-1]], schema, random)
    if choices := described.get("allOf") or described.get("oneOf") or described.get("anyOf"):
        return _example(name, choices[0], schema, random)
    if "enum" in described:
        return random.choice(described["enum"])
    if "properties" in described:
        needed = described.get("required", ())
        odds = {key: 1 if key in needed else 0.7 if key in _KINDS else 0.1 for key in described["properties"]}
        wanted = {key: part for key, part in described["properties"].items() if random.random() < odds[key]}
        return {key: _example(key, part, schema, random) for key, part in wanted.items() if not part.get("readOnly")}
    if described.get("type") == "array":
        return [_example(name, described.get("items", {}), schema, random)]
    return {"integer": 1, "number": 1.5, "boolean": True}.get(str(described.get("type")), _KINDS.get(name, "1h"))


def test_api(fuzz, stored, client):
    schema = SchemaGenerator().get_schema(request=None, public=True)
    operations = [(path, *one) for path, methods in schema["paths"].items() for one in methods.items()]
    operations = [one for one in operations if not one[0].endswith(("/schema/", "/docs/"))]
    operations += [one for one in operations if "requestBody" in one[2]] * 4

    def identity(path, name, random):
        if random.random() < 0.1:
            return quote(mutate.as_bytes(str(_odd(random))), safe="")
        if name == "cluster":
            return "imported" if "what-if" in path else random.choice(["prod", "prod", "imported"])
        listed = client.get(path.partition("{")[0])
        rows = listed.json().get("results") if listed.status_code == 200 else None
        return str(random.choice(rows).get(name, 1)) if rows else "1"

    def attempt(random):
        path, method, operation = random.choice(operations)
        for name in re.findall(r"\{(\w+)\}", path):
            path = path.replace(f"{{{name}}}", identity(path, name, random))
        known = [one for one in operation.get("parameters", ()) if one["in"] == "query"]
        query = {one["name"]: _KINDS.get(one["name"], "1") for one in known if one.get("required")}
        query |= {one["name"]: _odd(random) for one in random.sample(known, min(len(known), random.randint(1, 2)))}
        content = operation.get("requestBody", {}).get("content", {})
        body = mutate.as_bytes(mutate.mutate_text(_KINDS["text"], random)) if content else ""
        if described := content.get("application/json"):
            example = _example("", described["schema"], schema, random)
            odd = mutate.mutate_document(example, random, 1) if random.random() < 0.9 else _odd(random)
            body = mutate.as_json(odd)
        response = client.generic(method.upper(), f"{path}?{_query(query)}", body, "application/json")
        assert response.status_code < 500, path

    fuzz(attempt, 200)


def _fields(html):
    """Each field of a form, with the value that a browser would send."""
    fields = {}
    for tag, name, rest in _FIELD.findall(html):
        value = re.search(r'value="([^"]*)"', rest if tag.startswith("<select") else tag)
        if 'type="checkbox"' not in tag or " checked" in tag:
            fields.setdefault(name, (value and unescape(value[1])) or _KINDS.get(name, ""))
    return fields


def _crawl(client):
    """A request for each kind of link and form: its method, its path and its fields."""
    requests, waiting, seen = [], ["/", "/clusters/imported/what-if/"], set()
    for link in waiting:
        path, query = urlsplit(link).path, dict(parse_qsl(urlsplit(link).query))
        alike = path if "what-if" in path else path.replace("imported", "prod")
        kind = re.sub(r"/[^/]*\d[^/]*/|/rules/[\w-]+/", "/N/", alike)
        if (kind, *query) in seen or path.startswith(("/static", "/scripts", "/api")) or path.endswith(".pdf"):
            continue
        seen.add((kind, *query))
        requests.append(("GET", path, query))
        if kind in seen:
            continue
        seen.add(kind)
        html = client.get(link).content.decode(errors="replace")
        waiting += [unescape(found) for found in re.findall(r'href="(/[^"#]*)', html)]
        waiting += [path + unescape(found) for found in re.findall(r'href="(\?[^"#]*)', html)]
        for tag, inside in re.findall(r"(?s)<form([^>]*)>(.*?)</form>", html):
            action = re.search(r'action="(/[^"?#]*)', tag + inside)
            form = ("POST" if '"post"' in tag else "GET", action[1] if action else path, _fields(inside))
            requests += [form] if form not in requests else []
    return requests


def test_pages(fuzz, stored, client):
    requests = _crawl(client)
    assert len(requests) > 40
    common = ["at", "since", "until", "range", "tz", "page"]

    def attempt(random):
        method, path, fields = random.choice(requests)
        names = [*fields] * 3 + (common if method == "GET" or not fields else [])
        odd = random.choices(names, k=random.randint(1, 2))
        query = _query(fields | {name: _odd(random, fields.get(name)) for name in odd})
        client.cookies.clear()
        if method == "GET":
            response = client.get(f"{path}?{query}")
        else:
            response = client.post(path, query, "application/x-www-form-urlencoded", follow=True)
        assert response.status_code < 500, path

    fuzz(attempt, 60)
