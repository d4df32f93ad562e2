import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from botocore.stub import ANY, Stubber
from moto import mock_aws

from decisions.providers.aws.replies import Ec2Price
from decisions.sources.aws import account as accounts
from decisions.sources.aws.membership import DiscoveryHints
from decisions.sources.aws.prices import price_account
from decisions.sources.aws.read import read_cloud
from decisions.sources.live import Connection
from tests.sources.aws.test_read import node


@pytest.fixture
def aws(monkeypatch):
    """Stubs of the Price List API and of EC2's prices. moto answers everything else."""
    monkeypatch.setenv("MOTO_EC2_LOAD_DEFAULT_AMIS", "false")
    monkeypatch.setattr(accounts, "clock", lambda: 0)
    with (
        mock_aws(config={"core": {"reset_boto3_session": False}}),
        Stubber(price_account("us-east-1", None).client("pricing")) as pricing,
        Stubber(price_account("us-west-2", None).client("ec2")) as ec2,
    ):
        yield pricing, ec2
    accounts.account.cache_clear()
    price_account.cache_clear()


def offer(name, usd):
    def term(price):
        return {"SKU.TERM": {"priceDimensions": {"SKU.TERM.RATE": {"unit": "Hrs", "pricePerUnit": {"USD": price}}}}}

    terms = {"OnDemand": term(usd), "Reserved": term("0.01")}
    return json.dumps({"product": {"attributes": {"instanceType": name}}, "terms": terms})


def spot(ec2, *prices):
    place = {"InstanceType": "m5.xlarge", "AvailabilityZone": "us-west-2a"}
    rows = [place | {"SpotPrice": price, "Timestamp": datetime(2026, 1, day, tzinfo=UTC)} for day, price in prices]
    asked = {"ProductDescriptions": ANY, "StartTime": ANY}
    ec2.add_response("describe_spot_price_history", {"SpotPriceHistory": rows}, asked)


def read(allowed=True):
    reading = read_cloud(Connection(aws_prices=allowed), [node()], DiscoveryHints())
    return reading.cloud.prices, [gap.text for gap in reading.gaps if "prices" in gap.text]


def test_prices_are_read_only_when_allowed_and_kept_for_hours(aws, monkeypatch):
    pricing, ec2 = aws
    pricing.add_response("get_products", {"PriceList": [offer("m5.xlarge", "0.1920000000")], "NextToken": "2"})
    pricing.add_response("get_products", {"PriceList": [offer("u-6tb1.metal", "0.0000000000")]})
    spot(ec2, (2, "0.070000"), (1, "0.090000"))
    assert read(allowed=False) == ((), [])
    assert read() == read() == ((Ec2Price("m5.xlarge", 0.192), Ec2Price("m5.xlarge", 0.07, "us-west-2a")), [])
    monkeypatch.setattr(accounts, "clock", lambda: 7 * 3600)
    spot(ec2, (3, "0.080000"))
    assert [price.hourly for price in read()[0]] == [0.192, 0.08]


def test_a_refusal_is_a_gap_and_the_other_prices_stay(aws):
    aws[0].add_client_error("get_products", "AccessDeniedException")
    spot(aws[1], (1, "0.07"))
    prices, (gap,) = read()
    assert len(prices) == 1
    assert "pricing:GetProducts. Allow it, as deploy/aws-prices-policy.json does" in gap


def test_a_malformed_answer_is_a_gap(aws):
    aws[0].add_response("get_products", {"PriceList": ["{"]})
    spot(aws[1], (1, "NaN"))
    prices, (gap,) = read()
    assert not prices
    assert "malformed" in gap


def test_the_policy_allows_exactly_these_calls():
    policy = json.loads((Path(__file__).parents[3] / "deploy/aws-prices-policy.json").read_text())
    assert set(policy["Statement"][0]["Action"]) == set(accounts.PRICE_ACTIONS.values())
