"""Accounts, API tokens and the count of failed logins."""

import hashlib
import secrets
from contextlib import suppress
from datetime import timedelta

from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.contrib.sessions.backends.db import SessionStore
from django.core.exceptions import ValidationError
from django.db import DatabaseError, IntegrityError, transaction
from django.utils import timezone
from django.utils.crypto import salted_hmac

from decisions.cluster.errors import InputError
from decisions.models import ApiToken, LoginAttempt

LOGIN_WINDOW_MINUTES = 5
# A name has a looser limit of its own, so that one stranger cannot lock its owner out.
ATTEMPTS_FOR_NAME_AND_ADDRESS = 5
ATTEMPTS_FOR_NAME = 25
ATTEMPTS_FOR_ADDRESS = 50
_LAST_USE_PRECISION = timedelta(minutes=5)


def _digest(secret: str) -> str:
    # 256 random bits need no salt and no slow hash.
    return hashlib.sha256(secret.encode()).hexdigest()


def create_token(name: str, *, is_admin: bool, created_by: str = "") -> str:
    """Returns the secret, which is not stored."""
    if not (name.strip() and len(name) <= 100 and name.isprintable()):
        raise InputError("A token's name must be 1 to 100 printable characters.")
    secret = f"whyscale_{secrets.token_urlsafe(32)}"
    try:
        with transaction.atomic():
            ApiToken.objects.create(
                name=name, digest=_digest(secret), is_admin=is_admin, created_at=timezone.now(), created_by=created_by
            )
    except IntegrityError:
        raise InputError(f"There is already a token named {name!r}. If its secret is lost, revoke it first.") from None
    return secret


def revoke_token(name: str) -> None:
    if not (name.isprintable() and ApiToken.objects.filter(name=name).delete()[0]):
        raise InputError(f"There is no token named {name!r}.")


def use_token(secret: str) -> ApiToken | None:
    token = ApiToken.objects.filter(digest=_digest(secret)).first()
    now = timezone.now()
    if token and (token.last_used_at is None or now - token.last_used_at > _LAST_USE_PRECISION):
        # A full disk must not stop /metrics from reporting it.
        with suppress(DatabaseError), transaction.atomic():
            ApiToken.objects.filter(pk=token.pk).update(last_used_at=now)
    return token


def user_named(name: str) -> User:
    if name.isprintable() and (user := User.objects.filter(username=name).first()):
        return user
    raise InputError(f"There is no user named {name!r}. `whyscale user list` shows them.")


def local_user_named(name: str) -> User:
    user = user_named(name)
    if not user.has_usable_password():
        raise InputError(f"{name} uses single sign-on. The provider holds the password, and WHYSCALE_OIDC_* the role.")
    return user


def new_user(name: str, *, is_admin: bool) -> User:
    """Not stored until it has a password."""
    if not name.isprintable():
        raise InputError("A name may hold only letters, digits and @.+-_")
    user = User(username=name, is_staff=is_admin)
    try:
        user.full_clean(exclude=["password"])
    except ValidationError as error:
        raise InputError(" ".join(error.messages)) from None
    return user


def set_password(user: User, password: str) -> None:
    """Ends the user's sessions."""
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise InputError(" ".join(error.messages)) from None
    user.set_password(password)
    user.save()


def set_role(user: User, *, is_admin: bool) -> None:
    user.is_staff = is_admin
    user.save(update_fields=["is_staff"])


def remove_user(user: User) -> list[str]:
    """Returns the names of the tokens that they made, which stay valid."""
    user.delete()
    return list(ApiToken.objects.filter(created_by=user.username).values_list("name", flat=True))


def _name_digest(name: str) -> str:
    return salted_hmac("login attempt", name.casefold(), algorithm="sha256").hexdigest()


def may_attempt_login(name: str, address: str) -> bool:
    """Counts the attempt before the password is checked, so that parallel guesses cannot outrun the limit."""
    now = timezone.now()
    attempts = LoginAttempt.objects
    attempts.filter(at__lt=now - timedelta(minutes=LOGIN_WINDOW_MINUTES)).delete()
    attempt = attempts.create(name_digest=_name_digest(name), address=address[:64], at=now)
    for_name, for_address = attempts.filter(name_digest=attempt.name_digest), attempts.filter(address=attempt.address)
    allowed = (
        (for_name & for_address).count() <= ATTEMPTS_FOR_NAME_AND_ADDRESS
        and for_name.count() <= ATTEMPTS_FOR_NAME
        and for_address.count() <= ATTEMPTS_FOR_ADDRESS
    )
    if not allowed:
        attempt.delete()
    return allowed


def forget_login_attempts(name: str, address: str) -> None:
    """After a success. Expired sessions go too, since nothing else removes them."""
    LoginAttempt.objects.filter(name_digest=_name_digest(name), address=address[:64]).delete()
    SessionStore.clear_expired()
