"""The paths of the pages. Alerts and reports hold them for years, so a path is never changed."""

from datetime import UTC, datetime
from urllib.parse import quote, urlencode


def cluster(name: str, page: str = "") -> str:
    """The overview, or a page such as `groups`, `zones`, `nodes` or `what-if`."""
    return f"/clusters/{quote(name, safe='')}/{page}{'/' if page else ''}"


def decision(cluster_name: str, pk: int) -> str:
    return cluster(cluster_name, f"decisions/{pk}")


def finding(cluster_name: str, pk: int) -> str:
    return cluster(cluster_name, f"findings/{pk}")


def group(cluster_name: str, pk: int) -> str:
    return cluster(cluster_name, f"groups/{pk}")


def scale_up(cluster_name: str, pk: int) -> str:
    return cluster(cluster_name, f"scale-ups/{pk}")


def scale_down(cluster_name: str, pk: int) -> str:
    return cluster(cluster_name, f"scale-downs/{pk}")


def risks(cluster_name: str, code: str, subject: str = "") -> str:
    return f"{cluster(cluster_name, 'risks')}?{urlencode({'risk': code} | ({'q': subject} if subject else {}))}"


def instant(moment: datetime) -> str:
    """A time as the pages' `at` and `since` take it."""
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def between(path: str, since: datetime, until: datetime) -> str:
    """The page with that time range, as it was at the range's end."""
    return f"{path}?{urlencode({'since': instant(since), 'at': instant(until)}, safe=':')}"


def period_report(cluster_name: str, since: datetime, until: datetime) -> str:
    """With no name, the fleet's."""
    query = {"cluster": cluster_name} if cluster_name else {}
    return f"/reports/period.html?{urlencode(query | {'since': instant(since), 'until': instant(until)}, safe=':')}"
