"""Blocks of JSON, YAML and HCL: whole documents where they parse, and fragments where they do not."""

import re
import textwrap
from collections.abc import Iterator

from decisions.cluster.decode import plain_json
from decisions.cluster.errors import InputError
from decisions.sources.files import limits
from decisions.sources.files.collector import Collector
from decisions.sources.files.documents import read_document
from decisions.sources.files.paste.commands import is_command
from decisions.sources.files.paste.draft import Draft
from decisions.sources.files.paste.entries import entries_of, is_entry
from decisions.sources.files.paste.group_fragments import read_group_fragment
from decisions.sources.files.paste.lines import indent_of, is_ellipsis, is_prose
from decisions.sources.files.paste.records import has_header
from decisions.sources.files.paste.spec_fragments import read_spec_fragment
from decisions.sources.files.paste.visibility_fragments import visibility_entries
from decisions.sources.files.yaml_documents import load_yaml_documents

_JSON_START = re.compile(r'\s*(?:\{\s*(?:"|$)|\[\s*(?:[{\["]|$))')
_JSON_LINE = re.compile(r'\s*(?:["{}\[\]]|-?\d[\d.]*,?$|true|false|null)')
_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?')
_MANIFEST_START = re.compile(r"(\s*)(apiVersion|kind): ")
_DOCUMENT_KEY = re.compile(
    r"^[\s-]{0,200}(?:kind|jsonPayload|noDecisionStatus|resultInfo|decision|nodegroup|[A-Z]\w+s):", re.MULTILINE
)


def read_json_block(draft: Draft, start: int) -> int:
    lines = draft.lines
    if start < draft.tried_until or not _JSON_START.match(lines[start]):
        return 0
    depth, end = 0, start
    while end < len(lines) and (not lines[end] or _JSON_LINE.match(lines[end])):
        bare = _STRING.sub("", lines[end])
        depth += bare.count("{") + bare.count("[") - bare.count("}") - bare.count("]")
        end += 1
        if depth > limits.NESTING:
            raise limits.too_deep()
        if depth <= 0:
            break
    document = "\n".join(lines[start:end]).rstrip(", \n").encode(errors="replace")
    if depth == 0 and read_document(document, draft.collector, draft.log):
        return end - start
    _read_fragment(draft, start, end if depth == 0 else max(end, _block_end(lines, start)))
    return 0


def read_keyed_block(draft: Draft, start: int) -> int:
    lines = draft.lines
    if start < draft.tried_until or not is_entry(lines[start]) or _is_remark(lines[start]):
        return 0
    end = _block_end(lines, start)
    if _read_yaml(draft, lines[start:end]):
        return end - start
    _read_fragment(draft, start, end)
    return 0


def _read_yaml(draft: Draft, lines: list[str]) -> bool:
    text = textwrap.dedent("\n".join(lines))
    is_whole = _DOCUMENT_KEY.search(text) is not None and not any(map(is_ellipsis, lines))
    return is_whole and read_yaml_document(text, draft.collector, draft.log)


def read_yaml_document(text: str, collector: Collector, log: list[str]) -> bool:
    try:
        documents = load_yaml_documents(text)
    except limits.LimitError:
        raise
    except InputError:
        return False
    return len(documents) == 1 and read_document(plain_json(documents[0]), collector, log)


def _read_fragment(draft: Draft, start: int, end: int) -> None:
    """Its lines are still offered to the readers of single lines, for the flags and messages among them."""
    lines, partial_objects = draft.lines[start:end], draft.collector.partial_objects
    entries = list(entries_of(lines))
    visible = visibility_entries("\n".join(lines))
    draft.log += visible
    draft.tried_until = end
    values = {entry.key: entry.value for entry in entries}
    if "ActivityId" in values or "StatusMessage" in values:
        draft.context.group, draft.understood_until = values.get("AutoScalingGroupName", draft.context.group), end
    if any(
        [
            visible,
            read_group_fragment(entries, draft.context.group, partial_objects),
            read_spec_fragment(entries, partial_objects),
        ]
    ):
        draft.understood_until = end


def _block_end(lines: list[str], start: int) -> int:
    """Where the document ends: at prose, at `---`, or at the start of the next manifest."""
    end, seen, margin = start + 1, set[str](), indent_of(lines[start])
    for place in _places_in_block(lines, start, margin):
        manifest = _MANIFEST_START.match(lines[place])
        if manifest and len(manifest[1]) <= margin and (manifest[2] == "apiVersion" or not lines[place - 1]):
            if manifest[2] in seen or (not seen and place > start and not lines[place - 1]):
                break
            seen.add(manifest[2])
        end = place + 1
    return end


def _places_in_block(lines: list[str], start: int, margin: int) -> Iterator[int]:
    for place in range(start, len(lines)):
        line = lines[place]
        if not line:
            continue
        if indent_of(line) <= margin and place > start:
            if line.strip() == "---" or is_command(line) or has_header(line) or _is_remark(line):
                return
            if not lines[place - 1] and (indent_of(line) < margin or line.lstrip()[0].isupper()):
                return
            if not (is_entry(line) or is_ellipsis(line) or _JSON_LINE.match(line) or line.lstrip()[0] in "#-"):
                return
        yield place


def _is_remark(line: str) -> bool:
    """Such as "Note: this began on Monday", which has the form of YAML."""
    return is_prose(line) and line.lstrip()[0].isupper()
