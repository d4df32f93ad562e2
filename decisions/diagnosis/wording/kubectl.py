"""Commands that a person will copy."""

import re
import shlex
from collections.abc import Iterable

from msgspec.structs import replace

from decisions.diagnosis.verdict import Fix

# Quoted text is matched too, so that a `kubectl` inside it is passed over.
_QUOTED_OR_KUBECTL = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|(?P<start>(?:^|[;&|(\n]) ?kubectl)(?= )""")


def in_context(command: str, context: str) -> str:
    """Aims each kubectl in a shell command at this kube context, so that it cannot reach whichever is current."""
    if not context:
        return command
    option = f" --context={shlex.quote(context)}"
    return _QUOTED_OR_KUBECTL.sub(lambda found: found[0] + (option if found["start"] else ""), command)


def fixes_in_context(fixes: Iterable[Fix], context: str) -> tuple[Fix, ...]:
    return tuple(replace(fix, command=fix.command and in_context(fix.command, context)) for fix in fixes)
