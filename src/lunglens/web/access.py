"""Who may do what. Every page needs a login unless it is marked otherwise; `needs` adds a role."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from lunglens.web.models import Role, User

_Arguments = ParamSpec("_Arguments")
_Response = TypeVar("_Response")
_View = Callable[Concatenate[HttpRequest, _Arguments], _Response]


def user_of(request: HttpRequest, role: Role = Role.VIEWER) -> User:
    """The user who is asking, provided that they hold the role."""
    user = request.user
    if not isinstance(user, User) or user.role < role:
        raise PermissionDenied(f"This needs the role of {role.label.lower()}.")
    return user


def needs(role: Role) -> Callable[[_View[_Arguments, _Response]], _View[_Arguments, _Response]]:
    """Limit a view to users who hold the role."""

    def limit(view: _View[_Arguments, _Response]) -> _View[_Arguments, _Response]:
        @wraps(view)
        def limited(request: HttpRequest, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Response:
            user_of(request, role)
            return view(request, *args, **kwargs)

        return limited

    return limit
