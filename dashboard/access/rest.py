"""The same rules as DRF's defaults, so that an API view is closed even if it is reached some other way."""

from django.contrib.auth.models import AnonymousUser
from rest_framework.authentication import TokenAuthentication
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from dashboard.access.gate import role_of
from dashboard.access.marks import Role, needs_of
from dashboard.access.refusals import token_of


class BearerToken(TokenAuthentication):
    """The gate has checked the token already. A token has a role and belongs to no user."""

    keyword = "Bearer"

    def authenticate(self, request: Request) -> tuple[AnonymousUser, Role] | None:
        role = role_of(request)
        return (AnonymousUser(), role) if role and token_of(request) else None


class HasRole(BasePermission):
    def has_permission(self, request: Request, view: object) -> bool:
        match = request.resolver_match
        return match is not None and role_of(request) >= needs_of(match.func).role_for(request.method)
