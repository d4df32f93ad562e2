"""One attempt to deliver, and what its result means for the next."""

import logging
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, timedelta
from email.utils import parsedate_to_datetime
from http import HTTPStatus

from django.conf import settings
from django.utils import timezone

from decisions.alerts.post import Answer, NoAnswer, Request, post
from decisions.alerts.sealing import unseal
from decisions.alerts.transports import TRANSPORTS
from decisions.alerts.transports.base import Destination
from decisions.models import Channel

log = logging.getLogger(__name__)
_LONGEST_BACKOFF, _LONGEST_RETRY_AFTER = 300, 3600


@dataclass(frozen=True)
class DeliveryFailure:
    error: str
    permanent: bool = False
    """Sending the same again cannot help."""
    gone: bool = False
    retry_after: timedelta | None = None


def attempt(channel: Channel, build: Callable[[Destination], Sequence[Request]]) -> DeliveryFailure | None:
    destination = unseal(channel.sealed)
    if destination is None:
        return DeliveryFailure(
            "Its URL was stored under another WHYSCALE_SECRET_KEY. Restore the key, or enter the URL again."
        )
    try:
        for request in build(destination):
            answer = post(request, settings.ALERT_ALLOW, settings.ALERT_TIMEOUT)
            if not 200 <= answer.status < 300:
                return _refusal(answer, TRANSPORTS[channel.kind].gone)
    except NoAnswer as error:
        return DeliveryFailure(str(error))
    except Exception as error:
        # One message must not stop the channel. The error's text is not logged, since it may hold the URL.
        log.error("Sending to %s failed with %s.", channel, type(error).__name__)
        return DeliveryFailure(f"Whyscale failed with {type(error).__name__}. Please report it.")
    return None


def _refusal(answer: Answer, gone: Sequence[int]) -> DeliveryFailure:
    status = answer.status
    phrase = next((f" {known.phrase}" for known in HTTPStatus if known == status), "")
    error = f"The receiver answered {status}{phrase}{f' ({answer.code})' if answer.code else ''}."
    if status in gone:
        return DeliveryFailure(f"{error} Nothing more is sent until the channel is changed or tested.", gone=True)
    if status in (408, 429) or status >= 500:
        return DeliveryFailure(error, retry_after=_retry_after(answer.retry_after))
    advice = "Redirects are not followed: use the final URL." if status < 400 else "Check the URL and the secret."
    return DeliveryFailure(f"{error} {advice}", permanent=True)


def _retry_after(header: str) -> timedelta | None:
    """Reads Retry-After, which is a number of seconds or a date."""
    try:
        if header.strip()[:1].isdecimal() and " " not in header.strip():
            seconds = float(header)
        else:
            moment = parsedate_to_datetime(header)
            seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - timezone.now()).total_seconds()
    except (ValueError, OverflowError):
        return None
    return timedelta(seconds=min(seconds, _LONGEST_RETRY_AFTER)) if seconds > 0 else None


def backoff(failures: int) -> timedelta:
    return timedelta(seconds=min(2 ** min(failures, 20), _LONGEST_BACKOFF) * random.uniform(0.5, 1))
