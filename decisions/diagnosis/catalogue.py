"""Writes docs/causes.md from the causes' homes: `python -m decisions.diagnosis.catalogue`."""

from pathlib import Path

from decisions.diagnosis.causes import home_of
from decisions.diagnosis.codes import Cause, Section
from decisions.diagnosis.risks import RiskCode, find

_GENERATED = "<!-- Generated from decisions/diagnosis/causes by `python -m decisions.diagnosis.catalogue`. -->"


def with_tables(page: str) -> str:
    """The page with its generated part written again."""
    lines = [page.partition(_GENERATED)[0] + _GENERATED]
    for section in Section:
        lines += ["", f"## {section}", "", "| Code | Meaning | To confirm | To fix |", "|---|---|---|---|"]
        lines += [f"| `{cause}` | {' | '.join(home_of(cause).docs)} |" for cause in Cause if cause.section is section]
    lines += ["", "## Risks", "", "[`whyscale check`](risks.md) finds these before anything is stuck.", ""]
    lines += ["| Code | Meaning | To confirm | To fix |", "|---|---|---|---|"]
    lines += [f"| `{code}` | {' | '.join(find.home_of(code).DOCS)} |" for code in RiskCode]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    path = Path("docs/causes.md")
    path.write_text(with_tables(path.read_text()))
