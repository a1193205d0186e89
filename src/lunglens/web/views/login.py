"""The pages that need no login: first start, registration, login and a new password."""

from typing import Any
from zoneinfo import available_timezones

from django import forms
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import BaseUserCreationForm, SetPasswordForm
from django.contrib.auth.tokens import default_token_generator
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.crypto import constant_time_compare
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from lunglens.web import accounts, audit
from lunglens.web.models import Role, Site, User
from lunglens.web.views.submissions import posted

MAX_WAITING_ACCOUNTS = 100
PASSWORD_HELP = "At least 10 characters. A few unrelated words work well."


class AccountForm(BaseUserCreationForm):  # type: ignore[type-arg]
    class Meta:
        model = User
        fields = ["full_name", "username"]
        help_texts = {"full_name": "As it should appear under the reports that you sign."}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["username"].widget.attrs.pop("autofocus")
        self.fields["password1"].help_text = PASSWORD_HELP
        self.fields["password2"].help_text = ""

    def clean_username(self) -> str:
        return str(self.cleaned_data["username"]).lower()


class LoginForm(forms.Form):
    username = forms.CharField(
        max_length=150, widget=forms.TextInput({"autofocus": True, "autocomplete": "username", "autocapitalize": "off"})
    )
    password = forms.CharField(strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"}))


@login_not_required
def setup(request: HttpRequest, token: str) -> HttpResponse:
    form = AccountForm(posted(request))
    with transaction.atomic():
        site = Site.objects.select_for_update().get()
        expected = accounts.setup_token()
        if expected is None or not constant_time_compare(token, expected):
            raise PermissionDenied("This link has been used already, or is not complete.")
        if not form.is_valid():
            return render(request, "workstation/setup.html", {"form": form})
        form.instance.role, form.instance.is_active = Role.ADMINISTRATOR, True
        user = form.save()
        if request.POST.get("time_zone") in available_timezones():
            site.time_zone = request.POST["time_zone"]
            site.save(update_fields=["time_zone"])
        audit.record(user, "became the first administrator")
    auth.login(request, user)
    return redirect("worklist")


@login_not_required
def register(request: HttpRequest) -> HttpResponse:
    form = AccountForm(posted(request))
    if not form.is_valid():
        return render(request, "workstation/register.html", {"form": form})
    if User.objects.filter(is_active=False, last_login=None).count() >= MAX_WAITING_ACCOUNTS:
        raise PermissionDenied("Too many accounts are waiting for approval. Ask an administrator to go through them.")
    audit.record(form.save(), "asked for an account")
    messages.success(request, "Your request is in. You can log in once an administrator has approved it.")
    return redirect("login")


@login_not_required
def login(request: HttpRequest) -> HttpResponse:
    form = LoginForm(posted(request))
    if form.is_valid():
        try:
            user = accounts.check_login(**form.cleaned_data)
        except accounts.LoginRefused as refusal:
            form.add_error(None, str(refusal))
        else:
            auth.login(request, user)
            audit.record(user, "logged in")
            onward = request.GET.get("next", "")
            is_ours = onward.startswith("/") and url_has_allowed_host_and_scheme(onward, None)
            return redirect(onward if is_ours else "worklist")
    return render(request, "workstation/login.html", {"form": form, "is_new": accounts.setup_token() is not None})


@require_POST
def logout(request: HttpRequest) -> HttpResponse:
    auth.logout(request)
    return redirect("login")


@login_not_required
def reset(request: HttpRequest, number: int, token: str) -> HttpResponse:
    user = User.objects.filter(pk=number).first()
    if user is None or not default_token_generator.check_token(user, token):
        raise PermissionDenied("This link has been used already, or has expired. Ask an administrator for another.")
    form = SetPasswordForm(user, posted(request))
    form.fields["new_password1"].help_text, form.fields["new_password2"].help_text = PASSWORD_HELP, ""
    if not form.is_valid():
        return render(request, "workstation/reset.html", {"form": form, "account": user})
    accounts.unlock(form.save())
    audit.record(user, "chose a new password")
    messages.success(request, "Your password is set. Log in with it.")
    return redirect("login")
