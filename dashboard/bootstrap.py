"""Starts Django for a command or a server. The settings only read; what must be created is created here."""

import os
import secrets
import tempfile

import django
from django.apps import apps

from dashboard import environment
from decisions.cluster.errors import InputError


def setup_django() -> None:
    if apps.ready:
        return
    if environment.BROKER_URL.text() and not environment.SECRET_KEY.text():
        raise InputError(
            "A fleet needs WHYSCALE_SECRET_KEY, the same for every process. Make one with `openssl rand -hex 32`."
        )
    if not (environment.DATABASE_URL.text() and environment.SECRET_KEY.text()):
        prepare_data_folder()
    os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.settings"
    django.setup()


def prepare_data_folder() -> None:
    folder, key_file = environment.data_folder(), environment.secret_key_file()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not environment.SECRET_KEY.text() and not key_file.exists():
            with tempfile.NamedTemporaryFile("w", dir=folder) as draft:
                draft.write(secrets.token_urlsafe(48))
                draft.flush()
                # Linking is atomic and never replaces, so processes that start together agree on one key.
                os.link(draft.name, key_file)
    except OSError as error:
        if not key_file.exists():
            raise InputError(
                f"Cannot write to the data folder {folder}: {error.strerror}. Set WHYSCALE_DATA_DIR to another."
            ) from None
