"""What a cloud's error means, in the wordings of AWS, GCE and Azure."""

import re

from decisions.diagnosis.codes import Cause

# Compared in lower case and by letters alone. The first meaning wins: a rate limit is worded like a quota, a GCE
# quota error has status 403, and the autoscaler files quota errors under its class OutOfResource.
_MEANINGS = (
    (
        Cause.CLOUD_ERROR,
        ("Throttling", "Rate exceeded", "RequestLimitExceeded", "rateLimitExceeded", "TooManyRequests", "throttled"),
    ),
    (Cause.CLOUD_ACCESS_DENIED, ("AccessDenied", "not authorized to perform")),
    (
        Cause.CLOUD_QUOTA,
        (
            *("quota", "LimitExceeded", "vCPU limit", "instance limit", "MaxSpotInstanceCountExceeded"),
            *("InsufficientFreeAddresses", "not enough free addresses", "IP_SPACE_EXHAUSTED", "SubnetIsFull"),
            *("InsufficientSubnetSize", "PublicIPCountLimitReached"),
        ),
    ),
    (
        Cause.CLOUD_CAPACITY,
        (
            *("InsufficientInstanceCapacity", "not have sufficient", "no Spot capacity", "UnfulfillableCapacity"),
            *("InsufficientHostCapacity", "InsufficientReservedInstanceCapacity", "Insufficient capacity"),
            *("capacity-not-available", "SpotMaxPriceTooLow", "ReservationCapacityExceeded"),
            *("RESOURCE_POOL_EXHAUSTED", "STOCKOUT", "out of resources", "not have enough resources available"),
            *("AllocationFailed", "Overconstrained", "SkuNotAvailable"),
        ),
    ),
    (
        Cause.CLOUD_ACCESS_DENIED,
        (
            *("not authorized", "Unauthorized", "WebIdentityErr", "NoCredentialProviders"),
            *("ExpiredToken", "InvalidClientTokenId", "InvalidIdentityToken", "AuthFailure", "SignatureDoesNotMatch"),
            *("failed to retrieve credentials", "failed to refresh cached credentials", "AuthorizationFailed"),
            *("InvalidAuthenticationToken", "AADSTS", "invalid_client", "PERMISSIONS_ERROR", "PERMISSION_DENIED"),
            *("insufficientPermissions", "service account deleted", "permission for", "invalid_grant"),
        ),
    ),
)
# These say that a scale-up failed, and nothing of why.
_SAY_NOTHING = (
    *("placeholder-cannot-be-fulfilled", "cannot provision any more", "provisioning-state-failed"),
    *("failed to provision a node", "size increase too large", "Scale-up timed out"),
)
_NOT_LETTERS = re.compile(r"[^a-z]+")
_ACTIONS = re.compile(r"(?:to perform:? (?:action ')?|Required ')([\w.:/]+\w)")
_ROLE = re.compile(r"assumed-role/([\w+=,.@-]+)")


def cause_of_error(text: str) -> Cause | None:
    """None when the text gives no reason."""
    letters = _letters(text)
    for cause, phrases in _MEANINGS:
        if any(_letters(phrase) in letters for phrase in phrases):
            return cause
    is_bare_code = len(text.split()) <= 1
    return None if is_bare_code or any(_letters(phrase) in letters for phrase in _SAY_NOTHING) else Cause.CLOUD_ERROR


def is_throttling(text: str) -> bool:
    return any(_letters(phrase) in _letters(text) for phrase in _MEANINGS[0][1])


def is_about_addresses(text: str) -> bool:
    return any(word in _letters(text) for word in ("freeaddresses", "ipspace", "subnetisfull", "subnetsize"))


def refused_action(text: str) -> str | None:
    match = _ACTIONS.search(text)
    return match[1] if match else None


def refused_role(text: str) -> str | None:
    match = _ROLE.search(text)
    return match[1] if match else None


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", text.lower())
