"""GKE's visibility events that are too cut, or too altered by Logs Explorer, to be read as JSON."""

import re
from typing import Any

import msgspec

_MESSAGE = re.compile(r"\b((?:no\.scale\.(?:up|down)|scale\.(?:up|down)\.error)\.[a-z.]*[a-z])")
_PARAMETERS = re.compile(r"""["',\s]*parameters"?:\s*(?:\[([^\]]*)|((?:\s*- [^\n]*)+))""")
_STRING = re.compile(r'"([^"]*)"|^\s*- ([^"\n]+)$', re.MULTILINE)
_NAME = re.compile(r"""\bname"?:\s*"?([\w.-]+)""")
_SAMPLE_POD = re.compile(r"""\bname"?:\s*"?([\w.-]+)[",\s]*namespace"?:\s*"?([\w-]+)""")
_REACH = 1000


def visibility_entries(text: str) -> list[str]:
    """Whole entries, as JSON, for the messages in the text."""
    entries, skipped, rejected = [], [], []
    for found in _MESSAGE.finditer(text):
        code = found[1]
        reason = {"messageId": code, "parameters": _parameters(text[found.end() : found.end() + _REACH])}
        names = _NAME.findall(text, max(found.start() - _REACH, 0), found.start())
        group = next((name for name in reversed(names) if name.endswith("-grp")), None)
        item = {"reason": reason, "mig": {"name": group}}
        if ".error." in code:
            entries.append({"resultInfo": {"results": [{"errorMsg": reason}]}})
        elif code.startswith("no.scale.down.node."):
            node = next((name for name in reversed(names) if not name.endswith("-grp")), None)
            entries.append(_refusal("noScaleDown", nodes=[{**item, "node": {"name": node, "mig": item["mig"]}}]))
        elif code == "no.scale.up.mig.skipped":
            skipped.append(item)
        elif code == "no.scale.up.mig.failing.predicate":
            rejected.append(item)
        else:
            entries.append(_refusal("noScaleDown" if ".down." in code else "noScaleUp", reason=reason))
    if skipped or rejected:
        pod = _SAMPLE_POD.search(text)
        sample = {"name": pod[1], "namespace": pod[2]} if pod else {}
        unhandled = [{"podGroup": {"samplePod": sample}, "rejectedMigs": rejected}]
        entries.append(_refusal("noScaleUp", skippedMigs=skipped, unhandledPodGroups=unhandled))
    return [msgspec.json.encode(entry).decode() for entry in entries]


def _refusal(direction: str, **fields: Any) -> dict[str, Any]:
    return {"noDecisionStatus": {direction: fields}}


def _parameters(text: str) -> list[str]:
    listed = _PARAMETERS.match(text)
    return [quoted or plain for quoted, plain in _STRING.findall(listed[1] or listed[2] or "")] if listed else []
