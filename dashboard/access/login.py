"""Logging in with a local account, and out."""

from typing import Any

from django.conf import settings
from django.contrib.auth import views
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect

from dashboard.access.marks import public
from decisions.services.access import LOGIN_WINDOW_MINUTES, forget_login_attempts, may_attempt_login


def client_address(request: HttpRequest) -> str:
    """Each proxy appends the address that it saw. What lies to the left of theirs is the client's own claim."""
    hops = [*request.headers.get("X-Forwarded-For", "").split(","), request.META.get("REMOTE_ADDR", "")]
    hops = [hop.strip() for hop in hops if hop.strip()] or [""]
    return str(hops[max(0, len(hops) - 1 - settings.PROXY_COUNT)])


class LoginForm(AuthenticationForm):
    error_messages = {**AuthenticationForm.error_messages, "invalid_login": "The name or the password is wrong."}

    def clean(self) -> dict[str, Any]:
        assert self.request is not None
        if self.errors:
            raise self.get_invalid_login_error()
        name, address = self.cleaned_data["username"], client_address(self.request)
        if not may_attempt_login(name, address):
            raise ValidationError(f"Too many failed logins. Try again in {LOGIN_WINDOW_MINUTES} minutes.", "throttled")
        cleaned = super().clean()
        forget_login_attempts(name, address)
        return cleaned


@public
class LoginView(views.LoginView):
    template_name = "access/login.html"
    form_class = LoginForm

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        return super().dispatch(request, *args, **kwargs) if settings.LOGIN_REQUIRED else redirect("/")

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(
            offers_oidc=bool(settings.SOCIALACCOUNT_PROVIDERS),
            offers_password=User.objects.exclude(password__startswith="!").exists(),
            **kwargs,
        )

    def form_invalid(self, form: AuthenticationForm) -> Any:
        status = 429 if form.has_error("__all__", "throttled") else 200
        return self.render_to_response(self.get_context_data(form=form), status=status)


@public
class LogoutView(views.LogoutView):
    http_method_names = ["post"]
    next_page = "login"
