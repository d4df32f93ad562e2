"""Whether a line was broken between words, as an editor does, or inside one, as a terminal does."""

import re
from dataclasses import dataclass
from functools import cached_property

from decisions.cluster_autoscaler.messages.patterns import PATTERNS

_WORD = re.compile(r"\w+")
_MESSAGE = re.compile(r"\.go:\d+\]|Normal|Warning|\(ready=")
_SCHEDULER_WORDS = """Insufficient memory ephemeral storage nvidia affinity selector untolerated tolerate taint topology
spread constraints missing required label volume conflict PersistentVolume unbound immediate rules match ports requested
predicateName reasons debugInfo preemption backoff reached cloudProviderTarget longUnregistered registered notStarted
minSize maxSize upcoming template resources quota exceeded"""
_KNOWN_WORDS = frozenset(_WORD.findall(" ".join([_SCHEDULER_WORDS, *(wording[1] for wording in PATTERNS)])))
_NARROWEST = 60
_LONGEST_WORD = 100


@dataclass(frozen=True)
class Wrapping:
    lines: list[str]

    def is_full(self, line: str) -> bool:
        """Whether it runs to the column at which a terminal broke the text."""
        return len(line) == self._width

    def joint(self, before: str, line: str) -> str:
        """What stood between the two lines before they were broken."""
        if line[0].isspace():
            return " "
        end, start = _first_word(before[: -_LONGEST_WORD - 1 : -1])[::-1], _first_word(line[:_LONGEST_WORD])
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


def _first_word(text: str) -> str:
    word = _WORD.match(text)
    return word[0] if word else ""
