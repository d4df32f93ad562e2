"""The ways in which text is damaged between a terminal and a ticket."""

import html
import re
import textwrap

_MESSAGE = re.compile(r"\.go:\d+\]|Normal|Warning|\(ready=")


def _each_line(change):
    return lambda text: "\n".join(change(line) for line in text.split("\n"))


def _each_message(change):
    return _each_line(lambda line: change(line) if _MESSAGE.search(line) and not line.startswith(("{", '"')) else line)


def _wrapped(width):
    return _each_line(lambda line: "\n".join(line[start : start + width] for start in range(0, len(line), width)))


def _word_wrapped(width):
    return _each_message(lambda line: textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False))


def _prefixed(prefix):
    return _each_line(lambda line: prefix + line if re.match(r'[IWEF]\d{4} |\{"level":', line) else line)


DAMAGE = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "byte-order-mark": lambda text: "\ufeff" + text,
    "double-spaced": lambda text: text.replace("\n", "\n\n"),
    "trailing-spaces": _each_line(lambda line: line + "   "),
    "indented": _each_line(lambda line: "    " + line),
    "quoted": _each_line(lambda line: "> " + line),
    "boxed": _each_line(lambda line: f"│ {line:<200} │"),
    "fenced": lambda text: f"<details>\n\n```text\n{text}\n```\n</details>",
    "collapsed": _each_line(lambda line: " ".join(line.split())),
    "no-break-spaces": lambda text: text.replace("  ", "\u00a0 "),
    "curly-quotes": lambda text: text.replace("'", "\u2019"),
    "html": html.escape,
    "coloured": _each_message(lambda line: f"\x1b[33m{line}\x1b[0m"),
    "shipper-prefix": _prefixed("kube-system cluster-autoscaler-7d9c5b6f48-x2k4q cluster-autoscaler "),
    "wrapped-at-80": _wrapped(80),
    "wrapped-at-100": _wrapped(100),
    "wrapped-at-137": _wrapped(137),
    "word-wrapped-at-80": _word_wrapped(80),
    "word-wrapped-at-120": _word_wrapped(120),
}
