"""Frames from files, folders, uploads and pastes. Everything is recognised by its content."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path

from decisions.cluster.decode import ObjectDecoder
from decisions.cluster.errors import InputError
from decisions.cluster.garbage import without_collection
from decisions.diagnosis.frame import Frame
from decisions.karpenter.messages import is_karpenter_log, read_karpenter_log
from decisions.sources.files import limits
from decisions.sources.files.collector import Collector, Progress
from decisions.sources.files.content import Content, as_text, as_utf8, load_path, naming, path_name, unpacked
from decisions.sources.files.continuity import identity_after
from decisions.sources.files.documents import read_json
from decisions.sources.files.folders import find_files
from decisions.sources.files.logs import is_plain_log
from decisions.sources.files.manifests import read_file_text, read_manifests
from decisions.sources.files.yaml_documents import load_yaml_documents

__all__ = [
    "Progress",
    "load_yaml_documents",
    "read_file_text",
    "read_frames",
    "read_manifests",
    "read_text",
    "read_uploads",
]


def read_frames(paths: Sequence[Path | str], progress: Progress | None = None) -> Iterator[Frame]:
    """Oldest first, each read when it is asked for. Loose files beside time-named frames join the last of them.

    `progress` is given a short line about the work in hand.
    """
    layout, decoder = find_files(paths), ObjectDecoder()
    moments: list[datetime | None] = [*sorted(layout.frames)] or [None]
    found, identity = False, None
    for position, at in enumerate(moments, start=1):
        if progress and len(moments) > 1:
            progress(f"Reading frame {position:,} of {len(moments):,}")
        collector = Collector(decoder, progress if len(moments) == 1 else None)
        files = [*(layout.frames[at] if at else ()), *(layout.loose if position == len(moments) else ())]
        with without_collection():
            for path in files:
                _read_file(path, collector, named=path in layout.named)
            frame = None if collector.is_empty else collector.frame(at)
        if frame:
            found, identity = True, identity_after(identity, frame)
            yield frame
    if not found:
        raise _nothing_in(", ".join(path_name(path) for path in paths), collector)


def read_text(text: str) -> Frame:
    return read_uploads([("the text", text.encode(errors="replace"))])


def read_uploads(files: Iterable[tuple[str, bytes]]) -> Frame:
    """One frame from (name, content) pairs. The names appear in messages, and mean nothing else."""
    collector, names = Collector(ObjectDecoder()), []
    room = limits.UNPACKED_UPLOAD_BYTES
    for name, data in files:
        names.append(name)
        with naming(name):
            room -= _read_content(name, data, collector, room)
    if collector.is_empty:
        raise _nothing_in(", ".join(names) or "the upload", collector)
    return collector.frame()


def _read_file(path: Path, collector: Collector, named: bool) -> None:
    try:
        with naming(path_name(path)):
            _read_content(path_name(path), load_path(path), collector, limits.JSON_BYTES)
    except InputError as error:
        # A stray or damaged file in a folder must not cost the rest of it.
        if named or isinstance(error, limits.LimitError):
            raise
        collector.faults.append(str(error))


def _read_content(name: str, packed: Content, collector: Collector, room: int) -> int:
    content, whole = unpacked(packed, room)
    content = as_utf8(content)
    if not whole:
        collector.faults.append(f"the end of {name}, whose gzip data is cut short")
    if name.endswith("karpenter.log") and (collector.is_capture or not content):
        collector.add_karpenter_log(read_karpenter_log(as_text(content)))
    elif not content and name.endswith(".log"):
        collector.logs.append("")
    elif not read_json(content, collector):
        _read_text(as_text(content), collector)
    return len(content)


def _read_text(text: str, collector: Collector) -> None:
    spaced = text.replace("\xa0", " ")
    if is_karpenter_log(spaced):
        collector.add_karpenter_log(read_karpenter_log(spaced))
    elif is_plain_log(text):
        collector.logs.append(text)
        collector.note_dates(text)
    elif text.startswith("# HELP ") and "\ncluster_autoscaler_" in text:
        collector.metrics = text
    elif spaced.lstrip().startswith(("# HELP ", "karpenter_")) and "\nkarpenter_" in text:
        collector.karpenter_metrics = spaced
    else:
        # Its many patterns take longer to compile than a recorded frame takes to read.
        from decisions.sources.files.paste import read_paste

        read_paste(text, collector)


def _nothing_in(where: str, collector: Collector) -> InputError:
    if collector.faults:
        return InputError(f"nothing usable was found: {collector.faults[0]}")
    return InputError(
        f"found nothing about Kubernetes or its autoscaler in {where}. Give the autoscaler's log, "
        "`kubectl describe pod`, events, the status ConfigMap, or objects as YAML or JSON."
    )
