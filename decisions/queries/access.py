from django.contrib.auth.models import User
from django.db.models import QuerySet

from decisions.models import ApiToken


def all_tokens() -> QuerySet[ApiToken]:
    return ApiToken.objects.order_by("name")


def all_users() -> QuerySet[User]:
    return User.objects.order_by("username")
