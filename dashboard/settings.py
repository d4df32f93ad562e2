"""Django's settings, from the variables in `dashboard.environment`."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import dj_database_url

from dashboard import environment
from dashboard.access.settings import *  # noqa: F403
from dashboard.api.settings import API_SETTINGS
from dashboard.api.settings import SPECTACULAR_SETTINGS as SPECTACULAR_SETTINGS
from decisions.alerts.guard import AllowList
from decisions.cluster.errors import InputError

_PACKAGE = Path(__file__).resolve().parent
# The wheel holds templates and static files inside the package; a checkout, beside it.
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

DATA_DIR = environment.data_folder()
CONFIG_FILE = environment.CONFIG.text()
BROKER_URL = environment.BROKER_URL.url("redis", "rediss")
BASE_URL = environment.BASE_URL.url("http", "https").rstrip("/")
if BASE_URL.count("/") > 2:
    raise InputError("WHYSCALE_BASE_URL takes no path. Give Whyscale a host name or a port of its own.")
AWS_PRICES = environment.AWS_PRICES.switch()
RETENTION_DAYS = environment.RETENTION_DAYS.number(most=36_500)
HEARTBEAT_URL = environment.HEARTBEAT_URL.url("http", "https")
ALERT_ALLOW = AllowList.parse(environment.ALERT_ALLOW.words())
ALERT_TIMEOUT = environment.ALERT_TIMEOUT.number(most=120)

_KEY_FILE = environment.secret_key_file()
SECRET_KEY = environment.SECRET_KEY.text() or (_KEY_FILE.read_text().strip() if _KEY_FILE.exists() else "")
DEBUG = False

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "decisions",
]
MIDDLEWARE = [
    "dashboard.access.edge.EdgeMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "dashboard.access.gate.GateMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "dashboard.views.timezones.TimeZoneMiddleware",
]
ROOT_URLCONF = "dashboard.urls"
WSGI_APPLICATION = "dashboard.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [f"dashboard.templatetags.{name}" for name in ("page", "values", "explanation", "scheduling")],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "dashboard.access.gate.template_context",
            ],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS: list[Path | tuple[str, Path]] = [_ASSETS / "static"]
WHITENOISE_USE_FINDERS = True

REST_FRAMEWORK: dict[str, Any] = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "dashboard.access.rest.BearerToken",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["dashboard.access.rest.HasRole"],
    **API_SETTINGS,
}


def _database() -> dict[str, Any]:
    url = environment.DATABASE_URL.url("postgres", "postgresql", "sqlite")
    sqlite = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(DATA_DIR / "whyscale.sqlite3")}
    database: dict[str, Any] = dict(dj_database_url.parse(url)) if url else sqlite
    options: dict[str, Any]
    if database["ENGINE"] == sqlite["ENGINE"]:
        pragmas = "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA journal_size_limit=16777216"
        options = {"transaction_mode": "IMMEDIATE", "timeout": 30, "init_command": pragmas}
    elif find_spec("psycopg"):
        # A server that vanishes is given up on within a minute.
        options = {"connect_timeout": 10, "keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3}
    else:
        raise InputError("PostgreSQL needs the postgres extra: pip install '.[postgres]' in the checkout.")
    return database | {
        "OPTIONS": options | database.get("OPTIONS", {}),
        "CONN_MAX_AGE": 300,
        "CONN_HEALTH_CHECKS": True,
    }


DATABASES = {"default": _database()}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_TZ = True
USE_I18N = False

_LOG_FORMAT = environment.LOG_FORMAT.choice("auto", "json", "text")
_AUTO_LOG_FORMAT = "text" if sys.stderr.isatty() else "json"
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "json": {"()": "dashboard.logs.JsonFormatter"},
        "text": {"format": "%(asctime)s %(levelname)s %(message)s", "datefmt": "%H:%M:%SZ"},
    },
    "handlers": {
        "stderr": {
            "class": "logging.StreamHandler",
            "formatter": _AUTO_LOG_FORMAT if _LOG_FORMAT == "auto" else _LOG_FORMAT,
        }
    },
    # Libraries stay at warnings: below that they log URLs and headers, which hold secrets.
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "urllib3": {"level": "ERROR"},
        **{
            name: {"level": environment.LOG_LEVEL.choice("debug", "info", "warning", "error").upper()}
            for name in ("dashboard", "decisions")
        },
    },
}
