"""What would go wrong before anything is stuck: what-if, with the questions asked for the user."""

from decisions.diagnosis.risks.acceptance import Acceptance, RisksSection, acceptance_of
from decisions.diagnosis.risks.codes import RiskCode
from decisions.diagnosis.risks.find import find_risks
from decisions.diagnosis.risks.report import Accepted, AllAtMaximum, Headroom, Risk, RiskReport, ZonalPods

__all__ = [
    "Acceptance",
    "Accepted",
    "AllAtMaximum",
    "Headroom",
    "Risk",
    "RiskCode",
    "RiskReport",
    "RisksSection",
    "ZonalPods",
    "acceptance_of",
    "find_risks",
]
