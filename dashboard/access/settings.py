"""The part of Django's settings that decides who gets in."""

from typing import Any
from urllib.parse import urlsplit

from dashboard import environment
from dashboard.access.addresses import LOOPBACK_HOSTS, is_loopback
from decisions.cluster.errors import InputError


def _oidc_entries(variable: environment.Variable) -> set[str]:
    entries = set()
    # Not split at spaces, which a group's name may hold.
    for entry in filter(None, map(str.strip, variable.text().split(","))):
        kind, _, value = (part.strip() for part in entry.partition(":"))
        kind = kind.lower()
        if kind not in ("group", "email", "domain") or not value:
            raise InputError(f"{variable.name} takes group:NAME, email:ADDRESS or domain:NAME, not {entry!r}.")
        entries.add(f"{kind}:{value if kind == 'group' else value.lower()}")
    return entries


def _oidc_providers() -> dict[str, Any]:
    issuer = environment.OIDC_ISSUER.url("https", "http")
    if not issuer:
        return {}
    # The ID token is trusted because it comes straight from the provider.
    if urlsplit(issuer).scheme == "http" and not is_loopback(urlsplit(issuer).hostname or ""):
        raise InputError("WHYSCALE_OIDC_ISSUER must start with https://.")
    if not environment.OIDC_CLIENT_ID.text():
        raise InputError("Single sign-on needs WHYSCALE_OIDC_CLIENT_ID.")
    if not (OIDC_ADMINS or OIDC_VIEWERS):
        raise InputError("Nobody could use single sign-on. Set WHYSCALE_OIDC_VIEWERS or WHYSCALE_OIDC_ADMINS.")
    app = {
        "provider_id": "oidc",
        "client_id": environment.OIDC_CLIENT_ID.text(),
        "secret": environment.OIDC_CLIENT_SECRET.text(),
        "settings": {
            "server_url": issuer.rstrip("/"),
            "oauth_pkce_enabled": True,
            "scope": environment.OIDC_SCOPES.words(),
        },
    }
    return {"openid_connect": {"APPS": [app]}}


OIDC_ADMINS = _oidc_entries(environment.OIDC_ADMINS)
OIDC_VIEWERS = _oidc_entries(environment.OIDC_VIEWERS)
OIDC_GROUPS_CLAIM = environment.OIDC_GROUPS_CLAIM.text()
SOCIALACCOUNT_PROVIDERS = _oidc_providers()
SOCIALACCOUNT_ADAPTER = "dashboard.access.oidc.Adapter"
# The Content-Security-Policy would block a form's redirect to the provider.
SOCIALACCOUNT_LOGIN_ON_GET = True
ACCOUNT_ADAPTER = "dashboard.access.oidc.AccountAdapter"
ACCOUNT_EMAIL_VERIFICATION = "none"

LOGIN_REQUIRED = environment.LOGIN.switch() or bool(SOCIALACCOUNT_PROVIDERS)
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "/"
AUTH_PASSWORD_VALIDATORS: list[dict[str, Any]] = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
]
if LOGIN_REQUIRED and 0 < len(environment.SECRET_KEY.text()) < 32:
    raise InputError("WHYSCALE_SECRET_KEY is too short. Make one with `openssl rand -hex 32`.")

# This is also how long someone whom the provider has removed keeps their role.
SESSION_COOKIE_AGE = 12 * 3600
# Cookies ignore the port, so the usual names would clash with any other Django site on localhost.
SESSION_COOKIE_NAME = "whyscale_session"
CSRF_COOKIE_NAME = "whyscale_csrf"
CSRF_FAILURE_VIEW = "dashboard.access.refusals.csrf_failure"
DATA_UPLOAD_MAX_MEMORY_SIZE = environment.MAX_UPLOAD_MB.number(most=4096) * 1024 * 1024

_address = urlsplit(environment.BASE_URL.url("http", "https") if LOGIN_REQUIRED else "")
_hosts = [_address.hostname, *environment.ALLOWED_HOSTS.words()] if LOGIN_REQUIRED else []
# Django compares an IPv6 address in its brackets, and a name without its port.
ALLOWED_HOSTS = LOOPBACK_HOSTS + [
    f"[{host.strip('[]')}]" if host.count(":") > 1 else host.partition(":")[0] for host in _hosts if host
]
CSRF_TRUSTED_ORIGINS = [f"{_address.scheme}://{_address.netloc.lower()}"] if _address.netloc else []

# Whyscale does not serve TLS itself, so an https address means that a proxy is in front.
_https = _address.scheme == "https"
PROXY_COUNT = environment.PROXY_COUNT.number(least=0, most=10) if environment.PROXY_COUNT.text() else int(_https)
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if _https else None
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _https
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = _https
SECURE_HSTS_SECONDS = 365 * 86400 if _https else 0
SECURE_SSL_HOST = _address.netloc or None
# Scrapers and scripts inside the cluster come by the Service, with a token.
SECURE_REDIRECT_EXEMPT = [r"^metrics$", r"^api/"]
# These four ask for TLS, which has nothing to protect on loopback.
SILENCED_SYSTEM_CHECKS = [] if LOGIN_REQUIRED else [f"security.W{number:03}" for number in (4, 8, 12, 16)]
