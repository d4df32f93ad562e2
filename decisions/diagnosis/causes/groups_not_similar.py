from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class GroupsNotSimilar(Detection, frozen=True, kw_only=True):
    cause = Cause.GROUPS_NOT_SIMILAR
    docs = Docs(
        meaning="Balancing is on, but sibling groups differ in a label or resource, so they share no scale-up.",
        confirm='Compare a node of each group with `kubectl get nodes --show-labels`. Some versions also log "are '
        'not similar".',
        fix="Add `--balancing-ignore-label=KEY`, make the groups alike, or from 1.25 compare by "
        "`--balancing-label` alone.",
    )
