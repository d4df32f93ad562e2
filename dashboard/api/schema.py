"""Teaches drf-spectacular our endpoints and msgspec structs. A field's docstring is its description."""

import ast
import inspect
import re
from functools import cache
from importlib import import_module
from itertools import pairwise
from typing import Any

import msgspec
from drf_spectacular.extensions import OpenApiAuthenticationExtension, OpenApiSerializerExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ResolvedComponent
from msgspec import inspect as types

from dashboard.api.errors import Problem

Schema = dict[str, Any]
_PLAIN: dict[type, Schema] = {
    types.StrType: {"type": "string"},
    types.IntType: {"type": "integer"},
    types.FloatType: {"type": "number"},
    types.BoolType: {"type": "boolean"},
    types.NoneType: {"type": "null"},
    types.DateTimeType: {"type": "string", "format": "date-time"},
    types.AnyType: {},
}


class EndpointSchema(AutoSchema):
    view: Any

    def get_operation_id(self) -> str:
        return self.method.lower() + re.sub("(?=[A-Z])", "_", type(self.view).__name__).lower()

    def get_tags(self) -> list[str]:
        return [self.view.topic]

    def get_override_parameters(self) -> list[Any]:
        return [self.view.filters] if self.method == "GET" and self.view.filters().fields else []

    def get_request_serializer(self) -> Any:
        return None

    def get_response_serializers(self) -> Any:
        return self.view.answer if self.method == "GET" else {204: None}

    def get_operation(self, *args: Any, **kwargs: Any) -> Schema | None:
        operation = super().get_operation(*args, **kwargs)
        if operation is not None:
            problem = {"application/json": {"schema": _reference(Problem, self)}}
            operation["responses"]["4XX"] = {"description": "The request was refused.", "content": problem}
        return operation


class StructExtension(OpenApiSerializerExtension):  # type: ignore[no-untyped-call]
    target_class = "msgspec.Struct"
    match_subclasses = True

    def get_name(self, auto_schema: AutoSchema, direction: Any) -> str:
        return str(self.target.__name__)

    def map_serializer(self, auto_schema: AutoSchema, direction: Any) -> Schema:
        struct, notes = types.type_info(self.target), _field_notes(self.target)
        assert isinstance(struct, types.StructType)
        properties = {
            field.encode_name: _describe(field.type, auto_schema) | _description(notes.get(field.name))
            for field in struct.fields
        }
        # A default is always written, so only what may be left unset is optional.
        optional = {field.name for field in msgspec.structs.fields(self.target) if field.default is msgspec.UNSET}
        required = [field.encode_name for field in struct.fields if field.name not in optional]
        return {"type": "object", "properties": properties, "required": required} | _description(self.target.__doc__)


class BearerExtension(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = "dashboard.access.rest.BearerToken"
    name = "token"
    priority = 1

    def get_security_definition(self, auto_schema: AutoSchema) -> Schema:
        return {"type": "http", "scheme": "bearer"}


def _description(text: str | None) -> Schema:
    return {"description": re.sub(r"\bNone\b", "Null", inspect.cleandoc(text))} if text else {}


def _reference(struct: type, schema: AutoSchema) -> Schema:
    return dict(schema.resolve_serializer(struct, "response").ref)


def _describe(kind: types.Type, schema: AutoSchema) -> Schema:
    match kind:
        case types.StructType():
            return _reference(kind.cls, schema)
        case types.UnionType():
            return {"oneOf": [_describe(member, schema) for member in kind.types]}
        case types.CollectionType():
            return {"type": "array", "items": _describe(kind.item_type, schema)}
        case types.DictType():
            return {"type": "object", "additionalProperties": _describe(kind.value_type, schema)}
        case types.LiteralType():
            return {"type": "string", "enum": list(kind.values)}
        case types.EnumType():
            values = {"type": "string", "enum": [member.value for member in kind.cls]}
            component = ResolvedComponent(kind.cls.__name__, ResolvedComponent.SCHEMA, values, kind.cls)  # type: ignore[no-untyped-call]
            schema.registry.register_on_missing(component)
            return dict(component.ref)
    return dict(_PLAIN[type(kind)])


@cache
def _field_notes(struct: type) -> dict[str, str]:
    notes = {}
    for owner in reversed(struct.__mro__):
        body = _classes(owner.__module__).get(owner.__name__, [])
        for field, after in pairwise(body):
            match field, after:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(note))):
                    notes[name] = note
    return notes


@cache
def _classes(module: str) -> dict[str, list[ast.stmt]]:
    if not module.startswith(("dashboard.", "decisions.")):
        return {}
    tree = ast.parse(inspect.getsource(import_module(module)))
    return {node.name: node.body for node in tree.body if isinstance(node, ast.ClassDef)}
