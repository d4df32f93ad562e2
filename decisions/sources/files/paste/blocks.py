"""Blocks of JSON, YAML and HCL: whole documents where they parse, and fragments where they do not."""

import re
import textwrap
from collections.abc import Iterator

from decisions.cluster.declared import NodeGroupDeclaration
from decisions.cluster.decode import plain_json
from decisions.cluster.errors import InputError
from decisions.cluster_autoscaler.log import date_in
from decisions.diagnosis.frame import Gap, Source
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
    r"^[\s-]{0,200}(?:kind|jsonPayload|noDecisionStatus|resultInfo|decision|nodegroup"
    r"|node_groups|instanceGroupUrls|vmSize|[A-Z]\w+s):",
    re.MULTILINE,
)
_PREFIXED_JSON = re.compile(r'([^{}"]{1,300})(\{".*\})')
_LISTING = re.compile(r"\s*apiVersion: v1\s+items:")
_LISTING_END = re.compile(r"^[ \t]*kind: \w*List\b", re.MULTILINE)
_TYPE_KEY = re.compile(r'\s*"?(apiVersion|kind)"?: ')
_MOST_COMMENTS = 20
_NODE_POOLS = re.compile(r'\b(?:instanceGroupUrls|vmSize)"?:|apiVersion: eksctl\.io/')
_DAMAGED_POOLS = Gap(
    Source.CLOUD,
    "A listing of node groups is incomplete, or is not valid JSON or YAML, so it gives no template for a new node. "
    "Give it as eksctl, gcloud or az wrote it.",
)


def read_listing(text: str, collector: Collector) -> bool:
    """False unless the text is one YAML list as kubectl wrote it."""
    if not _LISTING.match(text):
        return False
    _check_not_cut(text)
    return read_yaml_document(text, collector, [])


def _check_not_cut(text: str) -> None:
    # kubectl sorts the keys, so the list's kind follows its items.
    if _LISTING.match(text) and not _LISTING_END.search(text):
        raise InputError("this Kubernetes list is cut short: a whole one ends with `kind: List` and its metadata")


def is_manifest_comment(lines: list[str], place: int) -> bool:
    """Such as the `# Source:` line that Helm writes before each manifest."""
    following = (line for line in lines[place : place + _MOST_COMMENTS] if line and not line.startswith(("#", "---")))
    return lines[place].startswith("#") and _MANIFEST_START.match(next(following, "")) is not None


def read_prefixed_json(draft: Draft, start: int) -> int:
    """A JSON record after the time or the pod name that a log viewer put before it."""
    found, records = _PREFIXED_JSON.fullmatch(draft.lines[start]), list[str]()
    if found is None or start < draft.tried_until or has_header(found[1]):
        return 0
    if not read_document(found[2].encode(errors="replace"), draft.collector, records):
        return 0
    at = date_in(found[1])
    draft.log += [f"{at.isoformat()} {record}" if at else record for record in records]
    return 1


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
    known = len(draft.collector.objects)
    if depth == 0 and read_document(document, draft.collector, draft.log):
        _note_groups(draft, lines[start:end], known)
        return end - start
    _read_fragment(draft, start, end if depth == 0 else max(end, _block_end(lines, start)))
    return 0


def read_keyed_block(draft: Draft, start: int) -> int:
    lines = draft.lines
    if start < draft.tried_until or not is_entry(lines[start]) or _is_remark(lines[start]):
        return 0
    end = _block_end(lines, start)
    known = len(draft.collector.objects)
    if _read_yaml(draft, lines[start:end]):
        _note_groups(draft, lines[start:end], known)
        return end - start
    _read_fragment(draft, start, end)
    return 0


def _note_groups(draft: Draft, lines: list[str], known: int) -> None:
    """A declaration holds only a template, and a paste's answer also needs the group's size and whether it scales."""
    if any(isinstance(item, NodeGroupDeclaration) for item in draft.collector.objects[known:]):
        read_group_fragment(list(entries_of(lines)), draft.context.group, draft.collector.partial_objects)


def _read_yaml(draft: Draft, lines: list[str]) -> bool:
    text = textwrap.dedent("\n".join(lines))
    is_whole = _DOCUMENT_KEY.search(text) is not None and not any(map(is_ellipsis, lines))
    if is_whole:
        _check_not_cut(text)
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
    if any(map(_NODE_POOLS.search, lines)) and not any(map(is_ellipsis, lines)):
        draft.collector.gaps.append(_DAMAGED_POOLS)
    values = {entry.key: entry.value for entry in entries}
    if "ActivityId" in values or "StatusMessage" in values:
        draft.context.group, draft.understood_until = values.get("AutoScalingGroupName", draft.context.group), end
    if any(
        [
            visible,
            # A manifest of a kind that has no bearing on the answer.
            {key[1] for key in map(_TYPE_KEY.match, lines) if key} == {"apiVersion", "kind"},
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
