"""A user's own account, and the administrator's list of everyone's."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from lunglens.findings import LungLensError
from lunglens.web import accounts, audit
from lunglens.web.access import needs, user_of
from lunglens.web.models import Role, Token, User
from lunglens.web.views.login import PASSWORD_HELP
from lunglens.web.views.submissions import posted, valid


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100)


class AccessForm(forms.Form):
    action = forms.ChoiceField(choices=[(name, name) for name in ("allow", "disable", "unlock", "reset", "decline")])
    role = forms.TypedChoiceField(choices=Role.choices, coerce=int)


def account(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    form = PasswordChangeForm(user, posted(request))
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        audit.record(user, "chose a new password")
        messages.success(request, "Your password is changed.")
        return redirect("account")
    return _account_page(request, form)


def _account_page(request: HttpRequest, form: PasswordChangeForm, secret: str = "") -> HttpResponse:
    form.fields["new_password1"].help_text, form.fields["new_password2"].help_text = PASSWORD_HELP, ""
    form.fields["old_password"].widget.attrs.pop("autofocus")
    context = {"form": form, "tokens": user_of(request).tokens.order_by("id"), "secret": secret}
    return render(request, "workstation/account.html", context)


@require_POST
def make_token(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    secret = accounts.issue_token(user, valid(TokenForm(request.POST))["name"])
    return _account_page(request, PasswordChangeForm(user), secret)


@require_POST
def revoke_token(request: HttpRequest, number: int) -> HttpResponse:
    user = user_of(request)
    get_object_or_404(Token, pk=number, user=user).delete()
    audit.record(user, "revoked an API token", detail=f"token {number}")
    return redirect("account")


@needs(Role.ADMINISTRATOR)
def users(request: HttpRequest, link: str = "") -> HttpResponse:
    context = {"people": User.objects.order_by("is_active", "full_name"), "roles": Role.choices, "link": link}
    return render(request, "workstation/users.html", context)


@require_POST
def change_access(request: HttpRequest, number: int) -> HttpResponse:
    administrator = user_of(request, Role.ADMINISTRATOR)
    person, asked = get_object_or_404(User, pk=number), valid(AccessForm(request.POST))
    if person == administrator:
        raise LungLensError("Only another administrator can change your access, so that one always remains.")
    match asked["action"]:
        case "allow":
            User.objects.filter(pk=number).update(is_active=True, role=asked["role"])
            done = f"gave the role of {Role(asked['role']).label.lower()}"
        case "unlock":
            accounts.unlock(person)
            done = "unlocked an account"
        case "reset":
            audit.record(administrator, "made a password link", detail=person.username)
            return users(
                request, (settings.PUBLIC_URL or request.build_absolute_uri("/")[:-1]) + accounts.reset_path(person)
            )
        case "decline" if person.last_login is None:
            person.delete()
            done = "declined an account"
        case _:
            User.objects.filter(pk=number).update(is_active=False)
            done = "disabled an account"
    audit.record(administrator, done, detail=person.username)
    messages.success(request, f"{person.full_name}: you {done}.")
    return redirect("users")
