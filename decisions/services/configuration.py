"""The YAML file that WHYSCALE_CONFIG names. A section is a field of `Configuration`, and a line that applies it."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from django.conf import settings
from django.db import transaction

from decisions.cluster.errors import InputError
from decisions.cluster.prices import PriceList
from decisions.diagnosis.risks import RisksSection
from decisions.models import Cluster
from decisions.reports.schedules import ScheduleSpec
from decisions.services.acceptances import declare_acceptances
from decisions.services.alerts import AlertsSection, declare_alerts
from decisions.services.clusters import ClusterSpec, declare_clusters
from decisions.services.reports import declare_prices, declare_schedules
from decisions.services.targets import MetricsSpec, TargetSpec, declare_metrics, declare_target
from decisions.sources.files import load_yaml_documents, read_file_text


class Configuration(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    clusters: tuple[ClusterSpec, ...] = ()
    alerts: AlertsSection = AlertsSection()
    prices: PriceList = PriceList()
    reports: tuple[ScheduleSpec, ...] = ()
    time_to_schedule: TargetSpec | None = None
    metrics: MetricsSpec = MetricsSpec()
    risks: RisksSection = RisksSection()


def apply_configuration() -> None:
    """Makes the database match the file: all of it or, on any error, none."""
    configuration = load_configuration()
    with _naming_the_file(), transaction.atomic():
        declare_clusters(configuration.clusters, Cluster.Origin.FILE)
        declare_alerts(configuration.alerts)
        declare_prices(configuration.prices)
        declare_target(configuration.time_to_schedule)
        declare_metrics(configuration.metrics)
        declare_acceptances(configuration.risks)
        declare_schedules(configuration.reports)


def load_configuration() -> Configuration:
    """Empty when no file is named."""
    if not settings.CONFIG_FILE:
        return Configuration()
    try:
        text = read_file_text(settings.CONFIG_FILE)
    except InputError as error:
        raise InputError(f"WHYSCALE_CONFIG: {error}") from None
    with _naming_the_file():
        documents = load_yaml_documents(text)
        if len(documents) > 1:
            raise InputError("it holds several YAML documents. Remove the `---` between them.")
        _refuse_nul(documents)
        try:
            return msgspec.convert(_without_blanks(documents[0]) if documents else {}, Configuration)
        except msgspec.ValidationError as error:
            raise InputError(_in_plain_words(error)) from None


@contextmanager
def _naming_the_file() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{settings.CONFIG_FILE}: {error}" if settings.CONFIG_FILE else str(error)) from None


def _refuse_nul(value: object) -> None:
    """YAML can escape one, and PostgreSQL cannot store it."""
    if isinstance(value, str) and "\0" in value:
        raise InputError(f"the value {value[:80]!r} holds a NUL, a control character. Remove it.")
    if isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            _refuse_nul(item)


def _without_blanks(value: object) -> object:
    """A key with no value, such as a section whose entries are commented out, takes its default."""
    if isinstance(value, dict):
        return {key: _without_blanks(item) for key, item in value.items() if item is not None}
    return [_without_blanks(item) for item in value] if isinstance(value, list) else value


def _in_plain_words(error: msgspec.ValidationError) -> str:
    problem, _, place = str(error).partition(" - at `$")
    for jargon, plain in (
        ("Object contains unknown field", "there is no setting called"),
        ("Object missing required field", "it needs"),
        ("Expected", "expected"),
        ("`object | null`", "a mapping"),
        ("`object`", "a mapping"),
        ("`array`", "a list"),
        ("`str | float`", "text"),
        ("`str`", "text"),
        ("`int`", "a whole number"),
        ("`float`", "a decimal number"),
        ("`bool`", "true or false"),
    ):
        problem = problem.replace(jargon, plain)
    return f"in {place.strip('.`')}, {problem}." if place else f"{problem}."
