"""Puts odd values into documents and text. The rest stays whole, so that they reach the code behind a reader."""

import json
import re
from collections import defaultdict

import yaml

NUMBERS = [0, -1, 1, 10**6, 2**31 - 1, -(2**31), 2**31, 2**63 - 1, -(2**63), 2**64, 10**30, 10**400, 0.5, 1e308]
NUMBERS += [float("nan"), float("inf")]
AMOUNTS = ["0", "-1", "1e99", "1e999", "1e-99", "8Ei", "999Ei", "1n", "NaN", "+Inf", "-Inf", "1e308", "2147483647"]
AMOUNTS += ["9" * digits for digits in (6, 9, 12, 15, 18, 19, 40, 400, 5000)]
AMOUNTS += ["0.5", "200%", "-5%", "9" * 30 + "%", "²", "٣", "--5"]
TIMES = ["0001-01-01T00:00:00Z", "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59Z", "9999-12-31T23:59:59-23:00"]
TIMES += ["1970-01-01T00:00:00Z", "2000-01-01T00:00:00Z", "2999-12-31T23:59:59Z", "2026-02-30T25:61:61Z", "2026-12-25"]
DURATIONS = ["0s", "-5m", "1ns", "2562047h", "999999999999h", "9" * 30 + "s", "99999999d", "9999y", "1e9h", "Never"]
TEXTS = ["", " ", "\0", "a\0b", "\ud800", "x" * 5000, "é" * 300, "a/b/c", "/", "a\nb"]
TEXTS += ["%s{0}{", "(*[\\", "<b>'\"", "=", ":"]
SHAPES = [None, True, 7, "text", [], {}, [None], [[]], [{}], [""], {"": ""}, {"a": None}]
ANY = NUMBERS + AMOUNTS + TIMES + DURATIONS + TEXTS + SHAPES
_DEEP = "nested-too-deep"

_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?Z?"
_DURATION = r"(?:\d+(?:\.\d+)?(?:ms|[smhd]))+\b"
_AMOUNT = r"\d+(?:\.\d+)?(?:e[+-]?\d+)?(?:[KMGT]i|[m%])?"
_TOKENS = [
    (re.compile(_TIME), TIMES),
    (re.compile(rf"\b{_DURATION}"), DURATIONS),
    (re.compile(rf"\b{_AMOUNT}(?![\w.])"), AMOUNTS),
    (re.compile(rf"(?<=[ =\"]){_AMOUNT}(?![\w.:-])"), AMOUNTS),
    (re.compile(r"[A-Za-z][\w./-]+"), TEXTS),
]


def odd_like(value, random):
    """Mostly of the same type, since a wrong type seldom gets past the decoder."""
    if random.random() < 0.15 or isinstance(value, dict | list | bool) or value is None:
        return random.choice([*SHAPES, _DEEP, random.choice(ANY)])
    if not isinstance(value, str):
        return random.choice(NUMBERS)
    if re.fullmatch(_TIME + r"(?:[+-]\d\d:\d\d)?", value):
        return random.choice(TIMES)
    if re.fullmatch(f"{_AMOUNT}|{_DURATION}", value):
        return random.choice(AMOUNTS if re.fullmatch(_AMOUNT, value) else DURATIONS)
    return mutate_text(value, random) if re.search(r"[ =]", value) else random.choice(TEXTS)


def _extreme(value, random):
    """A value at the end of what a reader accepts."""
    if type(value) in (int, float):
        return random.choice([0, 2**31 - 1])
    if not isinstance(value, str):
        return value
    if re.fullmatch(_TIME + r"(?:[+-]\d\d:\d\d)?", value):
        return random.choice(TIMES[:7])
    if re.fullmatch(_AMOUNT, value):
        return random.choice(["0", "1e99", "9" * 9, "9" * 18, "9" * 30])
    return _flood(value, random, 0.5) if " " in value or "=" in value else value


def _flood(text, random, share):
    """Changes many numbers at once, but not those of a log line's header."""
    pattern, values = random.choice(_TOKENS[:2] + _TOKENS[3:4] * 3)
    value = random.choice(values)
    return pattern.sub(lambda match: value if random.random() < share else match[0], text)


def mutate_text(text, random):
    if random.random() < 0.3:
        return _flood(text, random, random.choice([0.1, 0.5, 1]))
    for _ in range(random.randint(1, 3)):
        pattern, values = random.choice(_TOKENS)
        # By the words before it, so that a line that a log repeats is no likelier than a rare one.
        kinds = defaultdict(list)
        for match in pattern.finditer(text):
            kinds[re.sub(r"\d", "", text[max(match.start() - 12, 0) : match.start()])].append(match)
        if kinds:
            matches, value = random.choice(list(kinds.values())), random.choice(values)
            for match in reversed(matches[-20:] if random.random() < 0.5 else [random.choice(matches)]):
                text = text[: match.start()] + value + text[match.end() :]
    return text


def _places(value, path, found):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        field = (*path, key if isinstance(value, dict) else isinstance(item, dict) and str(item.get("kind")))
        found[field].append((value, key))
        if isinstance(item, dict | list):
            _places(item, field, found)
    return found


def mutate_document(document, random, most=6):
    """Each field is as likely as any other, however many objects have it. Numbers and times are likelier."""
    document = json.loads(json.dumps(document, default=str))
    fields = list(_places(document, (), defaultdict(list)).values())
    if most > 2 and random.random() < 0.5:
        for places in random.sample(fields, int(len(fields) * random.choice([0.1, 0.3]))):
            for holder, key in places if random.random() < 0.5 else [random.choice(places)]:
                holder[key] = _extreme(holder[key], random)
        return document
    weights = [6 if re.match(r"\d", str(holder[key])[:1]) else 1 for (holder, key), *_ in fields]
    for places in random.choices(fields, weights, k=random.randint(1, most)) if fields else ():
        chosen = places if random.random() < 0.4 else [random.choice(places)]
        value = odd_like(chosen[0][0][chosen[0][1]], random)
        for holder, key in chosen:
            holder[key] = value
    return document


def as_json(document):
    return json.dumps(document).replace(f'"{_DEEP}"', "[" * 3000 + "]" * 3000)


def mutate_file(name, text, random):
    if name.endswith(".json"):
        return as_json(mutate_document(json.loads(text), random))
    if name.endswith(".yaml") and random.random() < 0.7:
        documents = mutate_document([one for one in yaml.safe_load_all(text) if one], random, 2)
        return yaml.safe_dump_all(documents).replace(_DEEP, "[" * 3000 + "]" * 3000)
    lines = text.splitlines()
    records = [n for n, line in enumerate(lines) if re.fullmatch(r'\{"level".*\}', line)]
    if records and name.endswith(".log") and random.random() < 0.6:
        for n in random.sample(records, min(len(records), 8)):
            lines[n] = as_json(mutate_document(json.loads(lines[n]), random, 2))
        return "\n".join(lines) + "\n"
    return mutate_text(text, random)


def as_bytes(text):
    return text.encode(errors="surrogatepass")
