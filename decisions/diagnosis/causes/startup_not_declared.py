from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class StartupNotDeclared(Detection, frozen=True, kw_only=True):
    cause = Cause.STARTUP_NOT_DECLARED
    docs = Docs(
        meaning="New nodes turn Ready before their network or GPU driver does, so the same pods cause a second "
        "scale-up.",
        confirm="A pod has two TriggeredScaleUp events, and between them a node turned Ready with a passing taint "
        "or without its GPU.",
        fix="Name the taint in `--startup-taint` (`--ignore-taint` up to 1.28), or give GPU nodes their cloud's"
        " accelerator label.",
    )
