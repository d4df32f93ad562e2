"""Reads a region's Linux prices: on demand from the Price List API, and spot from the spot price history."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import Any

import msgspec

from decisions.cluster.wire import Wire
from decisions.diagnosis.frame import Gap, Source
from decisions.providers.aws.replies import DEAREST, AwsReplies, Ec2Price
from decisions.sources.aws.account import Account, AwsError
from decisions.sources.bounded import within

_ON_DEMAND_SECONDS, _SPOT_SECONDS = 24 * 3600, 6 * 3600
_PRICING_REGION = "us-east-1"
_PLAIN_LINUX = {
    "operatingSystem": "Linux",
    "tenancy": "Shared",
    "preInstalledSw": "NA",
    "capacitystatus": "Used",
    "marketoption": "OnDemand",
}


class _Dimension(Wire, frozen=True):
    price_per_unit: dict[str, str] = {}


class _Term(Wire, frozen=True):
    price_dimensions: dict[str, _Dimension] = {}


class _Product(Wire, frozen=True):
    attributes: dict[str, str] = {}


class _Offer(Wire, frozen=True):
    product: _Product = _Product()
    terms: dict[str, dict[str, _Term]] = {}


@cache
def price_account(region: str, role: str | None) -> Account:
    """Apart from the one that reads the groups, so that a pause in these calls does not stop those."""
    return Account(region, role)


def read_prices(region: str, role: str | None, seconds: float) -> tuple[AwsReplies, tuple[Gap, ...]]:
    if region.startswith(("cn-", "us-gov-", "us-iso", "eu-iso", "eusc-")):
        why = f"Whyscale cannot read AWS's prices in {region}. List `prices` in the configuration file."
        return AwsReplies(), (Gap(Source.CLOUD, why),)
    replies, gaps = AwsReplies(), []
    for what, read, where in (("On-demand", _on_demand, _PRICING_REGION), ("Spot", _spot, region)):
        aws = price_account(where, role)
        try:
            replies = replies.merged(within(seconds, lambda: read(aws, region)))  # noqa: B023 - called at once
        except TimeoutError:
            aws.back_off(why := "AWS is slow to list them. A later collection uses its answer.")
            gaps.append(Gap(Source.CLOUD, f"{what} prices were not read. {why}"))
        except AwsError as error:
            gaps.append(Gap(Source.CLOUD, f"{what} prices were not read. {error}"))
    return replies, tuple(gaps)


def _on_demand(aws: Account, region: str) -> AwsReplies:
    wanted = _PLAIN_LINUX | {"regionCode": region}
    return aws.describe(
        "get_products",
        _ON_DEMAND_SECONDS,
        lasts=True,
        decode=lambda answer: AwsReplies(prices=tuple(sorted(_offers(answer.get("PriceList", ())), key=repr))),
        ServiceCode="AmazonEC2",
        Filters=[{"Type": "TERM_MATCH", "Field": name, "Value": value} for name, value in wanted.items()],
    )


def _offers(price_list: Iterable[str]) -> Iterator[Ec2Price]:
    for text in price_list:
        offer = msgspec.json.decode(text, type=_Offer)
        for term in offer.terms.get("OnDemand", {}).values():
            for dimension in term.price_dimensions.values():
                if hourly := _price(dimension.price_per_unit.get("USD")):
                    yield Ec2Price(offer.product.attributes.get("instanceType", ""), hourly)


def _spot(aws: Account, region: str) -> AwsReplies:
    return aws.describe(
        "describe_spot_price_history",
        _SPOT_SECONDS,
        lasts=True,
        decode=_latest,
        ProductDescriptions=["Linux/UNIX", "Linux/UNIX (Amazon VPC)"],
        # A history that starts now has only the prices in force.
        StartTime=lambda: datetime.now(UTC),
    )


def _latest(answer: Mapping[str, Any]) -> AwsReplies:
    rows = sorted(answer.get("SpotPriceHistory", ()), key=lambda row: row["Timestamp"])
    latest = {(row["InstanceType"], row["AvailabilityZone"]): _price(row.get("SpotPrice")) for row in rows}
    prices = (Ec2Price(name, hourly, zone) for (name, zone), hourly in sorted(latest.items()) if hourly)
    return AwsReplies(prices=tuple(prices))


def _price(text: str | None) -> float | None:
    """AWS lists 0 for what it does not sell by the hour."""
    with suppress(ValueError):
        return price if 0 < (price := float(text or "")) <= DEAREST else None
    return None
