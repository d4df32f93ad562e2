"""Tables of node groups, as az, gcloud and eksctl print them. Their columns vary, so the header is needed."""

import re

from decisions.cluster.cloud import CloudGroup
from decisions.providers.instance_names import INSTANCE_TYPE
from decisions.sources.files.paste.draft import Draft

_TWO_WORDS = re.compile(r"\b(MIN|MAX|DESIRED|INSTANCE|IMAGE|ASG) (?=SIZE|CAPACITY|TYPE|ID|NAME)")
_NAMES = ("Name", "NAME", "NODEGROUP")
_TYPES = ("VmSize", "MACHINE_TYPE", "INSTANCE_TYPE")
_SIZES = {
    **dict.fromkeys(("Count", "DESIRED_CAPACITY"), "target"),
    **dict.fromkeys(("MinCount", "MIN_SIZE"), "min"),
    **dict.fromkeys(("MaxCount", "MAX_SIZE"), "max"),
}
_SIZE = re.compile(r"\d{1,9}", re.ASCII)
_LONGEST = 1000


def read_group_table(draft: Draft, start: int) -> int:
    columns = _TWO_WORDS.sub(r"\1_", draft.lines[start][:_LONGEST]).split()
    name = next((column for column in columns if column in _NAMES), None)
    kind = next((column for column in columns if column in _TYPES), None)
    if name is None or kind is None:
        return 0
    end = start + 1
    while end < len(draft.lines) and len(cells := draft.lines[end].split()) == len(columns):
        row = dict(zip(columns, cells, strict=True))
        if types := list(filter(INSTANCE_TYPE.fullmatch, row[kind].split(","))):
            group = CloudGroup(row[name], instance_types=types)
            for column, field in _SIZES.items():
                if _SIZE.fullmatch(row.get(column, "")):
                    setattr(group, field, int(row[column]))
            draft.collector.partial_objects.groups.append(group)
        elif row[name].strip("-"):
            break
        end += 1
    return end - start
