"""Passwords, lockout, one-time links and API tokens."""

import hashlib
import secrets
from datetime import timedelta

from django.contrib.auth.hashers import make_password
from django.contrib.auth.tokens import default_token_generator
from django.db import transaction
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import salted_hmac

from lunglens.findings import LungLensError
from lunglens.web import audit
from lunglens.web.models import Role, Token, User

MAX_TRIES = 5
LOCK_MINUTES = 15


class LoginRefused(LungLensError):
    """A login did not succeed."""


def check_login(username: str, password: str) -> User:
    """The user with this password. A stranger cannot tell a wrong name from a wrong password or a lock."""
    user = _spend_try(username.strip().lower())
    if user is None:
        make_password(password)  # Takes as long as a real check.
    elif user.check_password(password):
        unlock(user)
        if not user.is_active:
            raise LoginRefused("This account is not active. An administrator must approve it first.")
        return user
    else:
        audit.record(user, "was locked out" if user.is_locked else "gave a wrong password")
    raise LoginRefused(
        f"The name or password is wrong. {MAX_TRIES} wrong tries lock an account for {LOCK_MINUTES} minutes."
    )


@transaction.atomic
def _spend_try(username: str) -> User | None:
    # Counted before the slow check, or guesses sent together would all pass the lock.
    user = User.objects.select_for_update().filter(username=username).first()
    if user is None or user.is_locked:
        return None
    user.failed_logins += 1
    if user.failed_logins >= MAX_TRIES:
        user.failed_logins, user.locked_until = 0, timezone.now() + timedelta(minutes=LOCK_MINUTES)
    user.save(update_fields=["failed_logins", "locked_until"])
    return user


def unlock(user: User) -> None:
    user.failed_logins, user.locked_until = 0, None
    user.save(update_fields=["failed_logins", "locked_until"])


def setup_token() -> str | None:
    """The secret of the link that creates the administrator, for as long as there is none."""
    if User.objects.filter(role=Role.ADMINISTRATOR).exists():
        return None
    return salted_hmac("lunglens.setup", "", algorithm="sha256").hexdigest()[:32]


def reset_path(user: User) -> str:
    """An address at which the user can choose a new password, once and within three days."""
    return reverse("reset", args=[user.pk, default_token_generator.make_token(user)])


def issue_token(user: User, name: str) -> str:
    """A new API token, which cannot be shown again."""
    secret = f"ll_{secrets.token_urlsafe(32)}"
    token = Token.objects.create(user=user, name=name, digest=_digest(secret))
    audit.record(user, "made an API token", detail=f"token {token.pk}")
    return secret


def user_for_token(secret: str) -> User | None:
    token = Token.objects.select_related("user").filter(digest=_digest(secret), user__is_active=True).first()
    if token is None:
        return None
    if token.used_on != timezone.localdate():
        Token.objects.filter(pk=token.pk).update(used_on=timezone.localdate())
    return token.user


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
