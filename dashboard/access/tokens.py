"""The page on which an admin makes and revokes API tokens."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from dashboard.access.marks import admin_only
from decisions.cluster.errors import InputError
from decisions.queries.access import all_tokens
from decisions.services.access import create_token, revoke_token


@admin_only
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def tokens(request: HttpRequest) -> HttpResponse:
    context: dict[str, object] = {"tokens": all_tokens()}
    form = request.POST
    try:
        if "revoke" in form:
            revoke_token(form["revoke"])
            return redirect("tokens")
        if request.method == "POST":
            name = form.get("name", "").strip()
            secret = create_token(name, is_admin=form.get("role") == "admin", created_by=request.user.get_username())
            context["created"] = {"name": name, "secret": secret}
    except InputError as error:
        return render(request, "access/tokens.html", {**context, "error": str(error)}, status=400)
    return render(request, "access/tokens.html", context)
