"""How much input is read. Each limit is well above what people really bring; docs/input.md lists them."""

from decisions.cluster.errors import InputError

MIB = 2**20
JSON_BYTES = 8192 * MIB
"""One JSON file. It is mapped, not loaded. 5,000 nodes and 150,000 pods, indented, come to about 3 GiB."""
TEXT_BYTES = 256 * MIB
"""One file that is not a single JSON document: a log, YAML or a paste."""
UNPACKED_UPLOAD_BYTES = 512 * MIB
"""Everything in one upload or paste. Its size as sent is the web server's to limit."""
GZIP_RATIO = 400
"""A listing shrinks about 20 times, and one of equal pods under 100; a bomb about 1,000."""
GZIP_ALLOWANCE = 16 * MIB
"""What any gzip file may unpack to, whatever its ratio."""
FILES = 100_000
LINE_CHARACTERS = MIB
"""One line of text. A JSON document on one line is not held to it."""
NESTING = 100
YAML_ALIAS_NODES = 100_000
"""The values that aliases may add to one YAML text."""


class LimitError(InputError):
    """Input past a limit. Unlike a damaged part, it is never skipped."""


def check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise LimitError(f"{what} is larger than the limit of {limit // MIB:,} MiB")


def too_deep() -> LimitError:
    return LimitError(f"it is nested deeper than the limit of {NESTING} levels")
