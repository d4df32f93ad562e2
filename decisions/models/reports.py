"""What the configuration file says about reports. As rows, it is the same for every process."""

from django.db import models

from decisions.models.text import NAME_LENGTH


class Price(models.Model):
    instance_type = models.CharField(max_length=NAME_LENGTH, unique=True)
    hourly = models.FloatField(null=True)
    spot = models.FloatField(null=True)
    currency = models.CharField(max_length=10)


class ReportSchedule(models.Model):
    name = models.CharField(max_length=100, unique=True)
    cluster = models.CharField(max_length=100, default="")
    """Its name, since it may be added later. Empty for the fleet."""
    every = models.CharField(max_length=10)
    timezone = models.CharField(max_length=100)
    channel = models.CharField(max_length=100)
    sent_until = models.DateTimeField()
    """Every period that ended by this time is dealt with."""
    last_error = models.TextField(default="")

    class Meta:
        ordering = ["name"]
