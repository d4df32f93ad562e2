from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class Flapping(Detection, frozen=True, kw_only=True):
    cause = Cause.FLAPPING
    docs = Docs(
        meaning="A group gives up nodes and buys them back within minutes, again and again.",
        confirm="The group's timeline is a sawtooth, with a scale-up soon after each removal.",
        fix="Raise the group's minimum or `--scale-down-unneeded-time`. If the evicted pods cause the scale-up,"
        " lower `--scale-down-utilization-threshold`.",
    )
