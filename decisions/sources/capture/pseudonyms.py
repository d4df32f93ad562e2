"""Replaces names word by word, so that a name which held another still holds it."""

import hmac
import ipaddress
import re
import secrets
from itertools import count

from decisions.sources.capture.vocabulary import PROSE, PUBLIC, TOKEN

_IPV6 = r"(?<![\w:])(?:[0-9a-fA-F]{0,4}:){2,7}[0-9a-fA-F]{0,4}(?![\w:.])"
_TOKEN = re.compile(rf"(?P<address>{_IPV6})|(?P<escape>\\[nt])|{TOKEN}")
# An IPv4 address also stands in host names, with dashes.
_PART = re.compile(
    rf"\d{{1,3}}(?:[._-]\d{{1,3}}){{3}}(?![^\W_])|(?P<public>{PUBLIC})(?![^\W_])|[^\W_]+",
)
_AMOUNT = r"\d{1,11}(?:\.\d{1,20})?"  # An AWS account's id has 12 digits.
_FIGURE = re.compile(
    rf"{_AMOUNT}(?:e[+-]?\d\d?|[KMGTPE]i?B?|[kZ])?|(?:{_AMOUNT}(?:[hms]|[mnuµ]s)){{1,3}}|\d{{1,9}}(?:/\d{{1,9}}){{1,2}}"
    r"|v?\d\.\d{1,3}\.\d{1,3}|\d{4}-\d\d-\d\d(?:T\d\d)?|\d\d(?:\.\d{1,9})?-\d\d|0\.0\.0\.0",
    re.ASCII,
)
_HEX = re.compile(r"[0-9a-f]{4,64}")
_CONSONANTS, _VOWELS = "bdgklmnprstvz", "aeiou"


class Pseudonyms:
    """The salt is never written down, so a guess at a name cannot be checked."""

    def __init__(self, salt: bytes | None = None) -> None:
        self._salt = salt or secrets.token_bytes(32)
        self._words: dict[str, str] = {}
        self._taken: set[str] = set()
        self._tokens: dict[str, str] = {}

    def name(self, text: str) -> str:
        """For a name, a label or a list of them."""
        return _TOKEN.sub(self._replaced, text)

    def prose(self, text: str, names: frozenset[int] = frozenset()) -> str:
        """For a message. `names` has the positions of known words that are names there."""

        def replaced(match: re.Match[str]) -> str:
            return match[0] if match[0].lower() in PROSE and match.start() not in names else self._replaced(match)

        return _TOKEN.sub(replaced, text)

    def _replaced(self, match: re.Match[str]) -> str:
        token = match[0]
        if match["escape"] or (match["address"] and token == "::"):
            return token
        if match["address"]:
            return self._word(token) if _is_address(token) else ":".join(map(self.name, token.split(":")))
        if token not in self._tokens:
            kept = _FIGURE.fullmatch(token)
            self._tokens[token] = (
                token if kept else _PART.sub(lambda part: part["public"] or self._word(part[0]), token)
            )
        return self._tokens[token]

    def _word(self, word: str) -> str:
        if word not in self._words:
            made = (self._made_up(word, attempt) for attempt in count())
            chosen = next(new for new in made if new != word and new not in self._taken and new not in PROSE)
            self._words[word] = chosen
            self._taken.add(chosen)
        return self._words[word]

    def _made_up(self, word: str, attempt: int) -> str:
        """Numbers and hashes keep their form, by which generated names are recognised."""
        noise = hmac.digest(self._salt, f"{attempt} {word}".encode(errors="replace"), "sha512")
        # A short form can run out of values, and then grows.
        size = len(word) + attempt // 50
        if _HEX.fullmatch(word):
            return "".join(str(byte % 10) for byte in noise[:size]) if word.isdecimal() else noise.hex()[:size]
        letters = (_CONSONANTS, _VOWELS) * 3 + (_CONSONANTS,)
        return "".join(choices[byte % len(choices)] for choices, byte in zip(letters, noise, strict=False))


def known_words_among(text: str, names: set[str]) -> list[int]:
    """Where `text` has a word of the vocabulary that is also one of `names`."""
    return [match.start() for match in _TOKEN.finditer(text) if match[0] in names and match[0].lower() in PROSE]


def _is_address(text: str) -> bool:
    try:
        ipaddress.IPv6Address(text)
    except ValueError:
        return False
    return True
