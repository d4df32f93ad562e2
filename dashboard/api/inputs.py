"""Query parameters and bodies. A name that is not known is refused: ignoring it would answer another question."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db.models import Q
from django.http import QueryDict
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from decisions.cluster.errors import InputError
from decisions.models.text import NAME_LENGTH
from decisions.queries.times import When, parse_when


class Input(serializers.Serializer[Any]):
    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping):
            known = f"Use {', '.join(self.fields)}." if self.fields else "None is taken here."
            if unknown := [name for name in data if name not in self.fields]:
                raise serializers.ValidationError({unknown[0][:100]: f"Not a known name. {known}"})
        if isinstance(data, QueryDict):
            lists = [name for name, field in self.fields.items() if isinstance(field, serializers.ListField)]
            if repeated := [name for name, values in data.lists() if len(values) > 1 and name not in lists]:
                raise serializers.ValidationError({repeated[0]: "Give it only once."})
            # As a plain dict, or DRF would read a missing switch as false, and an empty value as missing.
            data = {name: values if name in lists else values[0] for name, values in data.lists()}
        return super().to_internal_value(data)


class Filters(Input):
    """Query parameters. Each is optional unless `needed`; one in `lookups` filters rows by that ORM lookup."""

    lookups: Mapping[str, str] = {}
    needed: Sequence[str] = ()

    def get_fields(self) -> dict[str, Any]:
        fields = super().get_fields()
        for name, field in fields.items():
            field.required = name in self.needed
        return fields

    def conditions(self) -> Q:
        given = self.validated_data
        return Q(**{lookup: given[name] for name, lookup in self.lookups.items() if name in given})


def text(meaning: str) -> serializers.CharField:
    return serializers.CharField(max_length=NAME_LENGTH, help_text=meaning)


def one_of(choices: Sequence[str], meaning: str, **more: Any) -> serializers.ChoiceField:
    wrong = {"invalid_choice": f"Use one of {', '.join(choices)}."}
    return serializers.ChoiceField([str(choice) for choice in choices], help_text=meaning, error_messages=wrong, **more)


def any_of(choices: Sequence[str], meaning: str) -> serializers.ListField:
    return serializers.ListField(child=one_of(choices, ""), max_length=100, help_text=f"{meaning} It may be repeated.")


@extend_schema_field({"type": "string"})
class Time(serializers.Field[When, str, str, Any]):
    def to_internal_value(self, data: str) -> When:
        try:
            return parse_when(str(data))
        except InputError as error:
            raise serializers.ValidationError(str(error)) from None
