"""The `time_to_schedule` and `metrics` sections of the configuration file."""

import re
from collections.abc import Sequence

from msgspec import Struct

from decisions.cluster.errors import InputError
from decisions.cluster.names import NAMESPACE_NAME
from decisions.diagnosis.codes import Cause, Section
from decisions.models import MetricNamespace, SchedulingTarget
from decisions.queries.times import parse_seconds

MOST_NAMESPACES = 50
_LONGEST_SECONDS = 7 * 86400
_TARGET = re.compile(r"(\d{1,3}(?:\.\d{1,4})?) ?% within (.+)", re.ASCII)
_UNIT = re.compile(r"(s)ec(?:ond)?s?|(m)in(?:ute)?s?|(h)ours?|(d)ays?")


class Exclusions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    namespaces: tuple[str, ...] = ()
    causes: tuple[str, ...] = ()


class TargetSpec(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    target: str
    exclude: Exclusions = Exclusions()


class MetricsSpec(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    namespaces: tuple[str, ...] = ()


def declare_target(spec: TargetSpec | None) -> None:
    SchedulingTarget.objects.all().delete()
    if spec is None:
        return
    percent, seconds = _parse_target(spec.target)
    for code in spec.exclude.causes:
        if code not in set(Cause) or Cause(code).section == Section.NODE:
            raise InputError(
                f"in time_to_schedule.exclude.causes, {code[:100]!r} is not the code of a pending pod's cause, "
                "such as max-size-reached. /api/v1/causes/ lists the codes."
            )
    SchedulingTarget.objects.create(
        percent=percent,
        within_seconds=seconds,
        excluded_namespaces=_namespaces(spec.exclude.namespaces, "time_to_schedule.exclude.namespaces"),
        excluded_causes=sorted(set(spec.exclude.causes)),
    )


def declare_metrics(spec: MetricsSpec) -> None:
    names = _namespaces(spec.namespaces, "metrics.namespaces")
    if len(names) > MOST_NAMESPACES:
        raise InputError(f"metrics.namespaces takes at most {MOST_NAMESPACES} names, and has {len(names):,}.")
    MetricNamespace.objects.all().delete()
    MetricNamespace.objects.bulk_create(MetricNamespace(name=name) for name in names)


def _parse_target(text: str) -> tuple[float, int]:
    found = _TARGET.fullmatch(" ".join(text.lower().split()))
    seconds = parse_seconds(_UNIT.sub(r"\1\2\3\4", found[2])) if found else None
    if not (found and seconds and 0 < float(found[1]) <= 100 and seconds <= _LONGEST_SECONDS):
        raise InputError(
            "time_to_schedule.target takes text such as `99% within 5 minutes`: "
            "a share above 0% and up to 100%, and a time from 1 second to 7 days."
        )
    return float(found[1]), seconds


def _namespaces(names: Sequence[str], setting: str) -> list[str]:
    for name in names:
        if not NAMESPACE_NAME.fullmatch(name):
            raise InputError(f"in {setting}, {name[:100]!r} is not a namespace's name. Patterns are not taken.")
    return sorted(set(names))
