"""The cause that a failed launch's error names."""

import re

from decisions.diagnosis.causes.cloud_access_denied import LaunchDenied
from decisions.diagnosis.causes.cloud_capacity import OfferingsSoldOut
from decisions.diagnosis.causes.cloud_error import LaunchFailed
from decisions.diagnosis.causes.cloud_quota import LaunchOverQuota
from decisions.diagnosis.causes.shared.group_fault import CloudFailure
from decisions.diagnosis.codes import Cause
from decisions.providers import classify_error
from decisions.providers.base import ErrorClass

_WRAPPING = re.compile(r"^(?:NodeClaim \S+ event: |(?:launching|creating) \w+, )+")


def launch_failure(error: str, claim: str | None = None) -> CloudFailure:
    """`error` is from a NodeClaim's condition, an event or a log record."""
    error_class = classify_error(error)
    error = _WRAPPING.sub("", error).rpartition("api error ")[2]
    error = error.removeprefix("insufficient capacity, with fleet error(s), ")
    if error_class.is_denied:
        return LaunchDenied(error=error, error_class=error_class, claim=claim)
    if error_class in (ErrorClass.QUOTA, ErrorClass.ADDRESSES):
        return LaunchOverQuota(error=error, error_class=error_class)
    if error_class is ErrorClass.CAPACITY:
        # An earlier failure of any kind may have marked the types as unavailable.
        suspects = (Cause.CLOUD_QUOTA,) if "were unavailable during launch" in error else ()
        return OfferingsSoldOut(error=error, error_class=error_class, suspects=suspects)
    return LaunchFailed(error=error, error_class=error_class, claim=claim)
