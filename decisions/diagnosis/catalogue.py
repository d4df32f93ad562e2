"""Finds each cause's home, and writes docs/causes.md from them: `python -m decisions.diagnosis.catalogue`."""

from importlib import import_module
from pathlib import Path

from decisions.diagnosis.codes import Cause, Section
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.risks import RiskCode, find

_GENERATED = "<!-- Generated from decisions/diagnosis/causes by `python -m decisions.diagnosis.catalogue`. -->"


def home_of(cause: Cause) -> type[Detection]:
    """The class that declares the cause, in the module named after its code."""
    module = import_module(f"decisions.diagnosis.causes.{cause.replace('-', '_')}")
    (home,) = (item for item in vars(module).values() if isinstance(item, type) and vars(item).get("cause") is cause)
    return home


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
