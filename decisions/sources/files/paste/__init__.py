"""Any mix of logs, tables, descriptions and manifests, with prose between, and damaged as pastes are."""

import re
from collections.abc import Callable

from decisions.cluster_autoscaler.messages.parse import is_recognised
from decisions.karpenter.messages import is_from_karpenter, read_karpenter_log
from decisions.sources.files.collector import Collector
from decisions.sources.files.paste.blocks import (
    is_manifest_comment,
    read_json_block,
    read_keyed_block,
    read_listing,
    read_prefixed_json,
)
from decisions.sources.files.paste.commands import read_command
from decisions.sources.files.paste.describe import read_detail, read_heading
from decisions.sources.files.paste.described import add_described
from decisions.sources.files.paste.draft import Draft
from decisions.sources.files.paste.events import read_event_row, read_quoted_event
from decisions.sources.files.paste.group_tables import read_group_table
from decisions.sources.files.paste.karpenter_log import read_bare_karpenter_message, read_karpenter_record
from decisions.sources.files.paste.karpenter_objects import read_karpenter_object, read_karpenter_row
from decisions.sources.files.paste.lines import cleaned, dedented, is_ellipsis, single_spaced, split_lines
from decisions.sources.files.paste.records import (
    is_stack_trace,
    read_bare_message,
    read_log_record,
    read_message_part,
    starts_entry,
)
from decisions.sources.files.paste.remarks import note_settings, read_activity, read_metric, read_tag_row
from decisions.sources.files.paste.status import read_status_lines, status_config_maps
from decisions.sources.files.paste.tables import is_autoscaler, read_table_row
from decisions.sources.files.paste.visibility_fragments import visibility_entries
from decisions.sources.files.paste.wrapping import unwrapped

# Each is given the place of a line, and says how many lines it took from there.
Reader = Callable[[Draft, int], int]

_MESSAGES: tuple[Reader, ...] = (
    read_karpenter_record,
    read_json_block,
    read_prefixed_json,
    read_log_record,
    read_command,
    read_event_row,
    read_metric,
    read_karpenter_object,
    read_karpenter_row,
)
_STRUCTURES: tuple[Reader, ...] = (
    *(read_status_lines, read_heading, read_detail, read_group_table, read_table_row, read_keyed_block),
    *(read_quoted_event, read_bare_karpenter_message, read_bare_message, read_activity, read_tag_row),
)
_DUMPED_LOG = re.compile(r"==== (START|END) logs for container (\S+) of pod (\S+) ====")
_OF_CLUSTER_AUTOSCALER = re.compile(r"autoscaler|(?<!request)(?<!leaderelection)(?<!reflector)\.go:\d+\]|^\{")
_PROGRESS_STEP = 20_000


def read_paste(text: str, collector: Collector) -> None:
    # A listing as kubectl wrote it needs no repair, and the scripts inside it could look like damage.
    if read_listing(text, collector):
        return
    written = _without_other_logs(unwrapped(single_spaced(split_lines(text)), starts_entry))
    draft = Draft(dedented([cleaned(line) for line in written]), collector)
    place = reported = 0
    while place < len(written):
        if place >= reported + _PROGRESS_STEP:
            collector.progress(f"Reading lines: {(reported := place):,} of {len(written):,}")
        taken = _read_at(draft, place)
        if not taken:
            collector.unrecognised.append(written[place])
        place += taken or 1
    for description in draft.descriptions:
        add_described(description, collector.partial_objects)
    collector.partial_objects.objects += status_config_maps(draft)
    _add_karpenter_log(draft)
    if draft.log:
        collector.logs.append(draft.log)
    if any(line.startswith("cluster_autoscaler_") for line in draft.metrics):
        collector.metrics = "\n".join(draft.metrics)
    collector.note_dates(text)


def _add_karpenter_log(draft: Draft) -> None:
    """Its log has a few lines in other forms, such as a panic's, which must not count as a Cluster Autoscaler's."""
    partial_objects = draft.collector.partial_objects
    has_events = any(is_from_karpenter(aged.event) for aged in partial_objects.events)
    is_shown = draft.karpenter_log or has_events or partial_objects.conditions
    if is_shown and not (partial_objects.flags or partial_objects.versions):
        # A region alone would stand for a Cluster Autoscaler's Deployment.
        partial_objects.region = None
    if is_shown and not any(map(_OF_CLUSTER_AUTOSCALER.search, draft.log)) and not any(map(is_recognised, draft.log)):
        records, others, text = draft.karpenter_log, read_karpenter_log("\n".join(draft.log)), "\n".join(draft.lines)
        # A panic counts as the end of the process only if no record follows it.
        is_earlier = records and others and 0 <= text.rfind(others[-1].raw) < text.rfind(records[-1].raw)
        draft.karpenter_log = others + records if is_earlier else records + others
        draft.log = []
    if draft.karpenter_log:
        draft.collector.add_karpenter_log(draft.karpenter_log)


def _read_at(draft: Draft, place: int) -> int:
    line = draft.lines[place]
    if not line:
        return 1
    if is_ellipsis(line):
        if place == draft.describing_until:
            draft.descriptions[-1].cut, draft.describing_until = True, place + 1
        return 1
    if taken := next(filter(None, (read(draft, place) for read in _MESSAGES)), 0):
        return taken
    is_setting = note_settings(draft, place)
    if taken := next(filter(None, (read(draft, place) for read in _STRUCTURES)), 0):
        return taken
    if place >= draft.tried_until:
        draft.log += visibility_entries(line)
    if place < draft.understood_until or is_manifest_comment(draft.lines, place):
        return 1
    return read_message_part(draft, place) or (1 if is_setting or (draft.log and is_stack_trace(line)) else 0)


def _without_other_logs(lines: list[str]) -> list[str]:
    """`kubectl cluster-info dump` holds every container's log, and another's errors are not the autoscaler's."""
    kept, keeping = [], True
    for line in lines:
        mark = _DUMPED_LOG.search(line) if "==== " in line else None
        if mark:
            keeping = mark[1] == "END" or is_autoscaler(mark[2]) or is_autoscaler(mark[3]) or "/karpenter-" in mark[3]
        elif keeping:
            kept.append(line)
    return kept
