from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class OverProvisioning(Detection, frozen=True, kw_only=True):
    cause = Cause.OVER_PROVISIONING
    docs = Docs(
        meaning="The scale-ups for one burst of pods asked for far more nodes than a placement that passes every "
        "filter takes.",
        confirm="Compare `requested`, `rerun` and `needed` on the scale-up. A hard zone spread or zone "
        "anti-affinity up to 1.24.0, or a hostname spread from 1.30 to 1.33.0, is the usual reason.",
        fix="Make the rule a preference (`ScheduleAnyway`) with `--balance-similar-node-groups`, or run one "
        "workload for each zone. Upgrading to 1.24.1 ends the zone overshoot, but those versions crawl "
        "instead.",
    )
