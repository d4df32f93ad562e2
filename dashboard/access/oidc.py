"""Single sign-on. Only those whom the operator lists get in, and their role is set again at each login."""

import logging
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.providers.openid_connect import views
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from jwt import PyJWTError
from requests import RequestException

from dashboard.access.marks import Role, public
from dashboard.access.refusals import refuse

logger = logging.getLogger(__name__)


def _role_of(sociallogin: Any) -> Role:
    sent = sociallogin.account.extra_data
    sources = (sent.get("id_token", {}), sent.get("userinfo", {}))
    return max(_role_from(claims) for claims in sources)


def _role_from(claims: dict[str, Any]) -> Role:
    groups = claims.get(settings.OIDC_GROUPS_CLAIM)
    held = {f"group:{group}" for group in (groups if isinstance(groups, list) else [groups]) if isinstance(group, str)}
    email = claims.get("email")
    # Many providers let people type any address into their profile. Cognito sends the flag as text.
    if isinstance(email, str) and "@" in email and claims.get("email_verified") in (True, "true"):
        held |= {f"email:{email.lower()}", f"domain:{email.lower().rpartition('@')[2]}"}
    if held.intersection(settings.OIDC_ADMINS):
        return Role.ADMIN
    return Role.VIEWER if held.intersection(settings.OIDC_VIEWERS) else Role.ANONYMOUS


def _failure(request: HttpRequest, cause: object) -> HttpResponse:
    logger.warning("Single sign-on failed: %s", cause)
    return refuse(request, 401, "Single sign-on did not finish. Try again. If it fails again, Whyscale's log says why.")


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def add_message(self, *_: Any, **__: Any) -> None:
        """A "signed in" banner would only be in the way."""


class Adapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        role, user = _role_of(sociallogin), sociallogin.user
        if role == Role.ANONYMOUS:
            if sociallogin.is_existing:
                user.delete()  # Ends the sessions from before they were taken off the list.
            reason = (
                "Your account is not on Whyscale's list. "
                "An operator can add it to WHYSCALE_OIDC_VIEWERS or WHYSCALE_OIDC_ADMINS."
            )
            raise ImmediateHttpResponse(refuse(request, 403, reason))
        user.is_staff = role == Role.ADMIN
        if sociallogin.is_existing:
            user.save(update_fields=["is_staff"])
        # People are known by `sub` alone: never joined to another account, by address or by `?process=connect`.
        sociallogin.email_addresses = []
        sociallogin.state["process"] = "login"
        # allauth would store it with the session.
        sociallogin.state.pop("id_token", None)

    def is_open_for_signup(self, request: HttpRequest, sociallogin: Any) -> bool:
        return _role_of(sociallogin) != Role.ANONYMOUS

    def on_authentication_error(
        self, request: HttpRequest, provider: Any, error: str = "", exception: Exception | None = None, **_: Any
    ) -> None:
        cause = exception or request.GET.get("error") or "the login was not started in this browser, or has expired"
        raise ImmediateHttpResponse(_failure(request, repr(cause)))


def _step(view: Any, request: HttpRequest) -> HttpResponse:
    if not settings.SOCIALACCOUNT_PROVIDERS:
        return refuse(request, 404, "Single sign-on is not set up. Set WHYSCALE_OIDC_ISSUER.")
    try:
        response: HttpResponse = view(request, "oidc")
    except (RequestException, PyJWTError, KeyError) as error:  # The provider is down, or its URL is not an issuer's.
        return _failure(request, repr(error))
    return response


@public
def start(request: HttpRequest) -> HttpResponse:
    return _step(views.login, request)


@public
def callback(request: HttpRequest, provider_id: str) -> HttpResponse:
    return _step(views.callback, request)
