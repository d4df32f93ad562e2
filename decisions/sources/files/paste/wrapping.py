"""Whether a line was broken between words, as an editor does, or inside one, as a terminal does."""

import re
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise

from msgspec import Struct

from decisions.cluster_autoscaler.messages.patterns import PATTERNS

_WORD = re.compile(r"\w+")
_MESSAGE = re.compile(r"\.go:\d+\]|Normal|Warning|\(ready=|.level.:|\scontroller\.")
_SCHEDULER_WORDS = """Insufficient memory ephemeral storage nvidia affinity selector untolerated tolerate taint topology
spread constraints missing required label volume conflict PersistentVolume unbound immediate rules match ports requested
predicateName reasons debugInfo preemption backoff reached cloudProviderTarget longUnregistered registered notStarted
minSize maxSize upcoming template resources quota exceeded annotation unmovable predicate controller"""
_KARPENTER_WORDS = """incompatible nodepool nodeclaim NodePool NodeClaim provisioner daemonset overhead requirements
known values instance types satisfied enough offering scheduling available exceed limits unsatisfiable constraint
karpenter launching creating insufficient capacity unavailable prevents evictions disrupt consolidation cheaper
candidates NoSchedule message error logger which does have counts podDomains nodeDomains"""
_KNOWN_WORDS = frozenset(
    _WORD.findall(" ".join([_SCHEDULER_WORDS, _KARPENTER_WORDS, *(wording[1] for wording in PATTERNS)]))
)
_COLUMN_GAP = re.compile(r"(?<=\S) {2,}(?=\S)")
_ODD_BREAK = re.compile(r"\w \n\w|\w\n[-.,:=]\w|\w\n[,:] |[a-z]\n [a-z]")
_DATE_THEN_TIME = re.compile(r"(?:\d{4}-\d\d-\d\d|[IWEF]\d{4})\n\d\d:")
_NARROWEST = 60
_WIDEST_TERMINAL = 400
_LONGEST_WORD = 100


def unwrapped(lines: list[str], starts_entry: Callable[[str], bool]) -> list[str]:
    """Joins the lines that a terminal broke. Only lines that still have their spaces at the break can be joined so."""
    width = max(map(len, lines), default=0)
    if not _NARROWEST <= width <= _WIDEST_TERMINAL:
        return lines
    breaks = [
        len(before) == width and bool(line.strip()) and not (starts_entry(line) or _are_rows(before, line))
        for before, line in pairwise(lines)
    ]
    if not _is_terminal(lines, breaks):
        return lines
    parts = [[lines[0]]]
    for line, is_broken in zip(lines[1:], breaks, strict=True):
        if is_broken:
            parts[-1].append(line)
        else:
            parts.append([line])
    return ["".join(pieces) for pieces in parts]


def _are_rows(before: str, line: str) -> bool:
    """Two rows of one table, or of one box, have their columns or their ends in the same places."""
    columns = [{gap.end() for gap in _COLUMN_GAP.finditer(text)} for text in (before, line)]
    is_alike = before[:1] == line[:1] and before[-2:] == line[-2:]
    return len(columns[0] & columns[1]) > 1 or (len(before) == len(line) and is_alike)


def _is_terminal(lines: list[str], breaks: list[bool]) -> bool:
    """The longest line of any text is full, so some break must fall where no editor or author would put one."""
    broken = [pair for pair, is_broken in zip(pairwise(lines), breaks, strict=True) if is_broken]
    if not broken:
        return False
    whole_words = _KNOWN_WORDS.union(word for line in lines for word in _WORD.findall(line)[1:-1])
    for before, line in broken:
        end, start = _first_word(before[::-1])[::-1], _first_word(line)
        is_cut_word = end and start and end + start in whole_words and not _are_words(end, start)
        is_cut_json = (before.startswith('{"') or '{"level":' in before) and not before.endswith(("}", ","))
        if is_cut_word or is_cut_json or _ODD_BREAK.search(f"{before[-2:]}\n{line[:2]}"):
            return True
    return False


class Wrapping(Struct, frozen=True, dict=True):
    lines: list[str]

    def is_full(self, line: str) -> bool:
        """Whether it runs to the column at which a terminal broke the text."""
        return len(line) == self._width

    def joint(self, before: str, line: str) -> str:
        """What stood between the two lines before they were broken."""
        if line[0].isspace() or _DATE_THEN_TIME.search(f"{before[-10:]}\n{line[:3]}"):
            return " "
        end, start = _first_word(before[: -_LONGEST_WORD - 1 : -1])[::-1], _first_word(line[:_LONGEST_WORD])
        if _are_words(end, start) and not self.is_full(before):
            return " "
        if end and start and (end + start in self._words or (end + start).isdecimal()):
            return ""
        is_between_words = before.endswith((",", ";", "(max:")) or any(
            len(part) > 2 and part in _KNOWN_WORDS for part in (end, start)
        )
        return "" if self.is_full(before) and not is_between_words else " "

    @cached_property
    def _words(self) -> frozenset[str]:
        return _KNOWN_WORDS.union(_WORD.findall(" ".join(self.lines)))

    @cached_property
    def _width(self) -> int | None:
        """A terminal breaks every long message at one column, less one where the break falls on a space."""
        messages = [bool(_MESSAGE.search(line, 0, 300)) for line in self.lines]
        width = max((len(line) for line, is_message in zip(self.lines, messages, strict=True) if is_message), default=0)
        broken = [
            len(line)
            for line, following, is_message, starts in zip(
                self.lines, self.lines[1:], messages, messages[1:], strict=False
            )
            if following.strip(".")
            and not starts
            and width * 0.8 < len(line) <= width
            and (is_message or len(line) == width)
        ]
        is_exact = bool(broken) and min(broken) >= width - 1 and (len(broken) > 1 or width % 10 == 0)
        return width if is_exact and width >= _NARROWEST else None


def _are_words(*parts: str) -> bool:
    return all(len(part) > 1 and part in _KNOWN_WORDS for part in parts)


def _first_word(text: str) -> str:
    word = _WORD.match(text)
    return word[0] if word else ""
