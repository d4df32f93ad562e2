"""The pages of channels. No URL or secret is ever put in one, but for a new signing secret, once."""

from time import monotonic, sleep

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from dashboard.access.marks import admin_only
from dashboard.alerts.actions import found, reads_and_writes, refusals, warn
from dashboard.alerts.forms import ChannelForm
from dashboard.views.base import explains_bad_input, paged
from decisions.alerts.transports import TRANSPORTS
from decisions.alerts.warnings import link_warning, rule_warnings
from decisions.models import Channel, Delivery
from decisions.queries import alerts as queries
from decisions.services.channels import add_channel, change_channel, remove_channel, send_test

TEST_WAIT_SECONDS = 5


@require_safe
def channel_list(request: HttpRequest) -> HttpResponse:
    rows = [(channel, TRANSPORTS[channel.kind].label) for channel in queries.channels_to_show()]
    return render(request, "alerts/channels.html", {"tab": "channels", "rows": rows})


@admin_only
@never_cache
@reads_and_writes
def new_channel(request: HttpRequest) -> HttpResponse:
    kind = request.GET.get("kind", "slack")
    found(TRANSPORTS.get(kind), "kind of channel")
    form = ChannelForm(request.POST or None, kind)
    if form.is_valid():
        with refusals(request, form):
            channel, secret = add_channel(form.cleaned_data["name"], kind, form.destination, form.cleaned_data["takes"])
            if secret:
                # Not through a message, which would be kept in a cookie.
                return render(request, "alerts/secret.html", {"channel": channel, "secret": secret})
            messages.success(request, f"{channel.name} is added. Send a test to check it.")
            return redirect("alerts:channel", channel.name)
    context = {"form": form, "kind": kind, "kinds": TRANSPORTS}
    return render(request, "alerts/new_channel.html", context, status=400 if form.errors else 200)


@reads_and_writes
@explains_bad_input
def channel_page(request: HttpRequest, name: str) -> HttpResponse:
    channel = found(queries.channel_named(name), "channel")
    form = ChannelForm(request.POST if "takes" in request.POST else None, channel.kind, channel)
    if "test" in request.POST:
        with refusals(request):
            _test(request, channel)
            warn(request, link_warning())
        return redirect("alerts:channel", name)
    if "remove" in request.POST:
        with refusals(request):
            remove_channel(channel)
            messages.success(request, f"{name} is removed.")
            warn(request, *rule_warnings())
            return redirect("alerts:channels")
    elif form.is_valid():
        with refusals(request, form):
            change_channel(channel, form.destination, form.cleaned_data["takes"])
            messages.success(request, f"{name} is changed.")
            warn(request, *rule_warnings())
            return redirect("alerts:channel", name)
    context = {
        "channel": channel,
        "label": TRANSPORTS[channel.kind].label,
        "form": form,
        "page": paged(request, queries.deliveries().filter(channel=channel)),
    }
    return render(request, "alerts/channel.html", context, status=400 if request.POST else 200)


def _test(request: HttpRequest, channel: Channel) -> None:
    delivery, deadline = send_test(channel), monotonic() + TEST_WAIT_SECONDS
    while delivery.state == Delivery.State.WAITING and monotonic() < deadline:
        sleep(0.2)
        delivery = queries.deliveries().filter(pk=delivery.pk).first() or delivery
    if delivery.state == Delivery.State.SENT:
        messages.success(request, "The receiver accepted the test. Check that it shows up there.")
    elif delivery.state == Delivery.State.FAILED:
        messages.error(request, f"The test failed. {delivery.last_error}")
    else:
        messages.warning(
            request,
            "The test is queued. Reload for its result. If it keeps waiting, no worker is running; the demo has none.",
        )
