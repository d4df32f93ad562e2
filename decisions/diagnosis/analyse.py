"""The one entry to diagnosis."""

from decisions.diagnosis.analysis import Analysis
from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.memory import Memory


def analyse(frame: Frame, memory: Memory, options: Options) -> tuple[Analysis, Memory]:
    return Analysis(at=frame.at), memory
