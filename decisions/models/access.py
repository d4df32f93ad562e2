"""API tokens and login attempts. Accounts are Django's own, and an admin is one with `is_staff`."""

from django.db import models


class ApiToken(models.Model):
    name = models.CharField(max_length=100, unique=True)
    digest = models.CharField(max_length=64, unique=True)
    is_admin = models.BooleanField()
    created_at = models.DateTimeField()
    created_by = models.CharField(max_length=150, blank=True)
    last_used_at = models.DateTimeField(null=True)


class LoginAttempt(models.Model):
    """One that has not succeeded. A row, so that every web process counts the same attempts."""

    name_digest = models.CharField(max_length=64)
    """People type their password into the wrong field."""
    address = models.CharField(max_length=64)
    at = models.DateTimeField(db_index=True)
