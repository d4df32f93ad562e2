"""Tells an outside monitor that Whyscale is alive, so that its own death is noticed."""

import logging
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from django.conf import settings

from decisions.queries.base import now_of
from decisions.queries.clusters import last_listed

log = logging.getLogger(__name__)


def send_heartbeat() -> None:
    """Sends the heartbeat, but only while some cluster's pods and nodes are being read."""
    fresh = (at and now_of(cluster) - at <= cluster.stale_after for cluster, at in last_listed().items())
    if not (settings.HEARTBEAT_URL and any(fresh)):
        return
    # The URL is a secret, and some errors repeat it.
    try:
        urlopen(Request(settings.HEARTBEAT_URL, headers={"User-Agent": "whyscale"}), timeout=10).close()
    except HTTPError as error:
        error.close()
        log.warning("The heartbeat URL answered HTTP %s.", error.code)
    except (OSError, HTTPException, ValueError) as error:
        log.warning("The heartbeat URL could not be reached (%s).", type(getattr(error, "reason", error)).__name__)
