from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from rest_framework.renderers import JSONRenderer

from decisions.models.text import to_json


class StructRenderer(JSONRenderer):
    def render(
        self, data: Any, accepted_media_type: str | None = None, renderer_context: Mapping[str, Any] | None = None
    ) -> bytes:
        if isinstance(data, Struct):
            return to_json(data).encode()
        rendered: bytes = super().render(data, accepted_media_type, renderer_context)
        return rendered
