"""One AWS account in one region. Its clusters share its answers, and its back-off."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache
from threading import Lock
from typing import Any

import msgspec

from decisions.providers.aws.replies import AwsReplies

# deploy/aws-policy.json allows exactly these, and deploy/aws-prices-policy.json the prices.
ACTIONS = {
    "describe_auto_scaling_groups": "autoscaling:DescribeAutoScalingGroups",
    "describe_scaling_activities": "autoscaling:DescribeScalingActivities",
    "describe_launch_configurations": "autoscaling:DescribeLaunchConfigurations",
    "describe_launch_template_versions": "ec2:DescribeLaunchTemplateVersions",
    "describe_instance_types": "ec2:DescribeInstanceTypes",
    "describe_nodegroup": "eks:DescribeNodegroup",
}
PRICE_ACTIONS = {"get_products": "pricing:GetProducts", "describe_spot_price_history": "ec2:DescribeSpotPriceHistory"}
_ALL_ACTIONS = ACTIONS | PRICE_ACTIONS
_THROTTLED = ("Throttling", "RequestLimitExceeded", "TooManyRequests", "RequestThrottled")
_DENIED = ("AccessDenied", "UnauthorizedOperation")
_REJECTED = ("ExpiredToken", "InvalidClientTokenId", "AuthFailure", "UnrecognizedClient", "SignatureDoesNotMatch")
_FIRST_PAUSE, _LONGEST_PAUSE = 15, 300
_REFUSAL_SECONDS = 60
_ROLE_SECONDS, _ROLE_MARGIN = 3600, 600
_FORGET_AFTER = 3600

clock = time.monotonic


class AwsError(Exception):
    """The message names the cause, and what to do about it."""


class _PassingError(AwsError):
    """Trouble with the whole account, which asking again at once would only make worse."""


class _CredentialsError(AwsError):
    pass


@dataclass(frozen=True, slots=True)
class _Answer:
    until: float
    state: Hashable
    value: AwsReplies | str
    """Text is a refusal."""


@cache
def account(region: str, role: str | None) -> "Account":
    return Account(region, role)


@cache
def _session() -> Any:
    """Shared, since each one loads its own copy of the service descriptions."""
    from boto3 import Session

    return Session()


_session_lock = Lock()


def _as_replies(answer: Any) -> AwsReplies:
    if "nodegroup" in answer:
        answer = {"Nodegroups": [answer["nodegroup"]]}
    return AwsReplies().merged(msgspec.convert(answer, AwsReplies))


class Account:
    def __init__(self, region: str, role: str | None) -> None:
        self.region, self._role = region, role
        self._answers: dict[str, _Answer] = {}
        self._clients: dict[str, Any] = {}
        self._keys: dict[str, str] = {}
        self._keys_until = 0.0
        self._lock = Lock()
        self._pause, self._paused_until, self._paused_for = 0.0, 0.0, ""

    def describe(
        self,
        operation: str,
        keep_seconds: float,
        state: Hashable = None,
        lasts: bool = False,
        decode: Callable[[Any], AwsReplies] = _as_replies,
        **arguments: Any,
    ) -> AwsReplies:
        """An answer is kept until its time is up or `state` differs. One that `lasts` also bridges an outage.

        An argument that is a function gives its value at each call, and does not tell two answers apart.
        """
        key = f"{operation}{[pair for pair in arguments.items() if not callable(pair[1])]}"
        known = self._answers.get(key)
        if known is None or known.until <= clock() or known.state != state:
            try:
                known = _Answer(clock() + keep_seconds, state, self._ask(operation, arguments, decode))
            except _PassingError:
                if lasts and known and isinstance(known.value, AwsReplies):
                    return known.value
                raise
            except AwsError as error:
                known = _Answer(clock() + _REFUSAL_SECONDS, state, str(error))
            self._answers[key] = known
        if isinstance(known.value, str):
            raise AwsError(known.value)
        return known.value

    def back_off(self, reason: str) -> None:
        """Makes no call for a while, twice as long as last time if that was recent."""
        if clock() >= self._paused_until:
            recent = clock() < self._paused_until + _LONGEST_PAUSE
            self._pause = min(max(self._pause * 2 if recent else 0, _FIRST_PAUSE), _LONGEST_PAUSE)
            self._paused_until, self._paused_for = clock() + self._pause, reason

    def forget_old_answers(self) -> None:
        limit = clock() - _FORGET_AFTER
        self._answers = {key: answer for key, answer in self._answers.copy().items() if answer.until > limit}

    def client(self, service: str) -> Any:
        with self._lock:
            if self._role and self._keys_until <= clock():
                self._keys, self._clients = self._assume(self._role), {}
                self._keys_until = clock() + _ROLE_SECONDS - _ROLE_MARGIN
            if service not in self._clients:
                self._clients[service] = self._new_client(service, self._keys)
            return self._clients[service]

    def _new_client(self, service: str, keys: dict[str, str]) -> Any:
        from botocore.config import Config

        config = Config(connect_timeout=3, read_timeout=10, retries={"mode": "standard", "total_max_attempts": 2})
        with _session_lock:
            return _session().client(service, region_name=self.region, config=config, **keys)

    def _assume(self, role: str) -> dict[str, str]:
        arguments = {"RoleArn": role, "RoleSessionName": "whyscale", "DurationSeconds": _ROLE_SECONDS}
        granted = _explained("sts:AssumeRole", lambda: self._new_client("sts", {}).assume_role(**arguments))
        keys = granted["Credentials"]
        return {
            "aws_access_key_id": keys["AccessKeyId"],
            "aws_secret_access_key": keys["SecretAccessKey"],
            "aws_session_token": keys["SessionToken"],
        }

    def _ask(self, operation: str, arguments: dict[str, Any], decode: Callable[[Any], AwsReplies]) -> AwsReplies:
        if clock() < self._paused_until:
            raise _PassingError(self._paused_for)
        try:
            answer = _explained(_ALL_ACTIONS[operation], lambda: self._call(operation, arguments))
        except _PassingError as error:
            self.back_off(str(error))
            raise
        except _CredentialsError:
            # So that credentials which were renewed on disk are read at the next try.
            _session.cache_clear()
            self._clients, self._keys_until = {}, 0.0
            raise
        try:
            return decode(answer)
        except (msgspec.DecodeError, KeyError) as error:
            raise AwsError(f"The answer to {_ALL_ACTIONS[operation]} is malformed: {error}.") from error

    def _call(self, operation: str, arguments: dict[str, Any]) -> Any:
        client = self.client(_ALL_ACTIONS[operation].partition(":")[0])
        arguments = {name: value() if callable(value) else value for name, value in arguments.items()}
        if client.can_paginate(operation):
            return client.get_paginator(operation).paginate(**arguments).build_full_result()
        return getattr(client, operation)(**arguments)


def _explained(action: str, call: Callable[[], Any]) -> Any:
    from botocore import exceptions

    try:
        return call()
    except exceptions.ClientError as error:
        raise _refusal(action, error.response) from error
    except exceptions.NoCredentialsError as error:
        advice = "Set AWS_PROFILE or give Whyscale a role, with the policy in deploy/aws-policy.json."
        raise _CredentialsError(f"There are no AWS credentials. {advice}") from error
    except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
        raise _PassingError("AWS cannot be reached. Check the network and the region's name.") from error
    except Exception as error:
        # Credential providers raise errors of many kinds, not all of them botocore's.
        raise _CredentialsError(f"The AWS settings cannot be used: {' '.join(str(error).split())[:200]}") from error


def _refusal(action: str, response: Any) -> AwsError:
    code = str(response.get("Error", {}).get("Code", ""))
    if code.startswith(_THROTTLED):
        return _PassingError("AWS is throttling this account, so Whyscale pauses its calls for up to 5 minutes.")
    if code.startswith(_REJECTED):
        return _CredentialsError(f"AWS rejected the credentials ({code}). Renew them.")
    if code.startswith(_DENIED):
        policy = "aws-prices-policy" if action in PRICE_ACTIONS.values() else "aws-policy"
        where = "in the role's trust policy" if action.startswith("sts:") else f"as deploy/{policy}.json does"
        return AwsError(f"AWS refused {action}. Allow it, {where}.")
    if response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0) >= 500:
        return _PassingError(f"AWS is failing ({code}), so Whyscale pauses its calls for up to 5 minutes.")
    message = " ".join(str(response.get("Error", {}).get("Message", "")).split())[:200]
    return AwsError(f"{action} failed with {code}: {message}")
