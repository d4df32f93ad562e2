import runpy

import pytest
from django.contrib.auth.models import User
from django.test import Client

from dashboard.access import settings as access_settings


@pytest.fixture
def login_required(db, settings):
    settings.LOGIN_REQUIRED = True


@pytest.fixture
def browser_of(login_required):
    """A client that asks for pages as `anonymous`, `viewer` or `admin`."""

    def make(role, **options):
        client = Client(headers={"Accept": "text/html"}, **options)
        if role != "anonymous":
            client.force_login(User.objects.get_or_create(username=role, is_staff=role == "admin")[0])
        return client

    return make


@pytest.fixture
def configure(monkeypatch, settings):
    """Applies the access settings that these WHYSCALE_* variables give."""

    def apply(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"WHYSCALE_{name}", value)
        for name, value in runpy.run_path(access_settings.__file__).items():
            if name.isupper():
                setattr(settings, name, [*value, "testserver"] if name == "ALLOWED_HOSTS" else value)

    return apply
