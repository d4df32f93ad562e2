"""Commands that a person will copy."""

import re
import shlex
from collections.abc import Iterable
from typing import TypeVar

from msgspec.structs import replace

from decisions.diagnosis.analysis import Analysis
from decisions.diagnosis.verdict import Fix, Verdict

# Quoted text is matched too, so that a `kubectl` inside it is passed over.
_QUOTED_OR_KUBECTL = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|(?P<start>(?:^|[;&|(\n]) ?kubectl)(?= )""")
_IN_BACKTICKS = re.compile(r"(?<=`)kubectl [^`]*(?=`)")
_Verdict = TypeVar("_Verdict", bound=Verdict)


def in_context(command: str, context: str) -> str:
    """Aims each kubectl in a shell command at this kube context, so that it cannot reach whichever is current."""
    if not context:
        return command
    option = f" --context={shlex.quote(context)}"
    return _QUOTED_OR_KUBECTL.sub(lambda found: found[0] + (option if found["start"] else ""), command)


def fixes_in_context(fixes: Iterable[Fix], context: str) -> tuple[Fix, ...]:
    return tuple(replace(fix, command=fix.command and in_context(fix.command, context)) for fix in fixes)


def verdicts_in_context(verdicts: Iterable[_Verdict], context: str) -> tuple[_Verdict, ...]:
    return tuple(replace(verdict, fixes=fixes_in_context(verdict.fixes, context)) for verdict in verdicts)


def analysis_in_context(analysis: Analysis, context: str) -> Analysis:
    return replace(
        analysis,
        workloads=verdicts_in_context(analysis.workloads, context),
        findings=verdicts_in_context(analysis.findings, context),
        gaps=tuple(_IN_BACKTICKS.sub(lambda found: in_context(found[0], context), gap) for gap in analysis.gaps),
    )
