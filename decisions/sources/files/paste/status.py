"""Finds the lines of the status ConfigMap, in either form, whole or in part."""

import re

from decisions.cluster.settings import AutoscalerData, ConfigMap
from decisions.cluster.wire import Metadata
from decisions.sources.files.paste.draft import Draft
from decisions.sources.files.paste.lines import is_ellipsis

_HEADING = re.compile(r"Cluster-autoscaler status at |^\s*autoscalerStatus:")
_KEYS = (
    *("time", "autoscalerStatus", "message", "cluster-?wide", "nodeGroups", "name", "status", "health", "scaleUp"),
    *("scaleDown", "nodeCounts", "(?:un|longUn)?registered", "total", "(?:un|resourceUn)?ready", "notStarted"),
    *("beingDeleted", "suspended", "cloudProviderTarget", "minSize", "maxSize", "candidates", "backoffInfo"),
    *("errorCode", "errorMessage", "lastProbeTime", "lastTransitionTime"),
)
_LINE = re.compile(rf"\s*(?:(?:- +)?(?:{'|'.join(_KEYS)}):(?:\s|$)|Initializing$)", re.IGNORECASE)
_TELLING = re.compile(
    r"Cluster-autoscaler status at |autoscalerStatus:|cloudProviderTarget|nodeCounts:|backoffInfo:"
    r"|errorCode:[^\n]*\n\s*errorMessage:|\(ready=\d"
)
_RUN_TOGETHER = re.compile(r" (?=(?:Cluster-wide|NodeGroups|Name|Health|ScaleUp|ScaleDown|Last\w{1,12}Time):)")
_MOST_FOLDS = 10


def read_status_lines(draft: Draft, start: int) -> int:
    lines = draft.lines
    if start < draft.not_status_until or not _is_status_line(lines[start]):
        return 0
    found, end, cut = _extent(draft, start)
    block = [_RUN_TOGETHER.sub("\n", line.replace("\\n", "\n")) for line in found]
    text = "\n".join(block)
    if not _TELLING.search(text):
        draft.not_status_until = end
        return 0
    if cut and "nodegroups:" not in text.lower():
        # What was left out may have been the groups, so the status must not read as having none.
        block.append("NodeGroups:")
    for line in block:
        if not draft.statuses or (_HEADING.search(line) and any(map(_TELLING.search, draft.statuses[-1][:5]))):
            draft.statuses.append([])
        draft.statuses[-1].append(line)
    return end - start


def status_config_maps(draft: Draft) -> list[ConfigMap]:
    return [
        ConfigMap(Metadata("cluster-autoscaler-status", "kube-system"), AutoscalerData("\n".join(lines)))
        for lines in draft.statuses
    ]


def _is_status_line(line: str) -> bool:
    return bool(_LINE.match(line) or _HEADING.search(line))


def _extent(draft: Draft, start: int) -> tuple[list[str], int, bool]:
    """Its lines, unwrapped; the place after them; and whether some were left out."""
    lines, found = draft.lines, list[str]()
    end, cut, folds = start, False, 0
    for place in range(start, len(lines)):
        line = lines[place]
        if not line:
            folds = 0
            continue
        if is_ellipsis(line):
            cut = True
        elif _is_status_line(line) and (place == start or lines[place - 1] or not _starts_description(lines, place)):
            found.append(line)
            folds = _MOST_FOLDS if "errorMessage:" in line or "(ready=" in line else 0
        elif folds and ("errorMessage:" in found[-1] or found[-1].count("(") > found[-1].count(")")):
            found[-1] += draft.wrapping.joint(lines[place - 1], line) + line.lstrip()
            folds -= 1
        else:
            break
        end = place + 1
    return found, end, cut


def _starts_description(lines: list[str], place: int) -> bool:
    return lines[place].startswith("Name:") and not any("Health:" in line for line in lines[place : place + 2])
