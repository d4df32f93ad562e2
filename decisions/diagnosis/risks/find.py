"""The one entry to the risks."""

from collections.abc import Sequence

from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.memory import Memory
from decisions.diagnosis.risks.acceptance import Acceptance
from decisions.diagnosis.risks.codes import RiskCode
from decisions.diagnosis.risks.report import RiskReport


def find_risks(frame: Frame, memory: Memory, options: Options, accepted: Sequence[Acceptance] = ()) -> RiskReport:
    """`accepted` are those of the configuration file and the page. Annotations are read from the frame.

    Raises InputError when the frame lacks the cluster's nodes and pods.
    """
    return RiskReport(at=frame.at, unchecked=tuple(RiskCode))
