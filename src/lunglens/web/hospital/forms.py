"""The forms of the settings page: one for each kind of sender, source and destination."""

import ipaddress
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator

from lunglens.exchange.kinds import KINDS
from lunglens.web.hospital.models import Destination, Sender, Source

_AE_TITLE = re.compile(r"[ -\[\]-~]{0,16}")
_HOST = re.compile(r"[A-Za-z0-9_.:-]+")
_WIDEST_NETWORK = 8
_LOGIN = ("username", "secret")
_CHOICES = ("sends_preliminary", "sends_unread", "sends_uploads")
_HELP = {
    "ae_title": "As the PACS's DICOM settings name it, such as ORTHANC.",
    "calling_ae_title": "The name by which the PACS knows LungLens.",
    "username": "Leave it blank for a bearer token, or if the server needs no login.",
    "since": "Leave it blank to read only the films that arrive from now on.",
    "folder": "A full path on the server. Its files, and those of folders within it, are never moved or changed.",
    "identifier_system": "The URI of the identifier that films carry as Patient ID. Blank means any.",
    "sends_preliminary": "They are marked as preliminary. Signed, amended and retracted reports are always sent.",
    "sends_unread": "Without it, a chest film that could not be read gets no word in the viewer.",
    "sends_uploads": "A film from another hospital may carry the Patient ID of someone else here.",
    "gives_vital_signs": "Only when the patient's ID, name and birth date all agree with the film's.",
}


class LinkForm(forms.ModelForm):  # type: ignore[type-arg]
    """`title` heads the form's page, and `needed` names the fields that only some kinds must fill in."""

    title: str
    needed: tuple[str, ...] = ()
    hints: dict[str, str] = {}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, field in self.fields.items():
            field.required = field.required or name in self.needed
            field.help_text = (_HELP | self.hints).get(name, "")
        for name, highest in (("port", 65535), ("interval", 86400)):
            if name in self.fields:
                self.fields[name].validators += [MinValueValidator(1), MaxValueValidator(highest)]
        if "since" in self.fields:
            self.fields["since"] = forms.DateField(
                label=self.fields["since"].label,
                help_text=_HELP["since"],
                required=False,
                input_formats=["%Y-%m-%d"],
                widget=forms.DateInput({"type": "date"}),
            )
        if "secret" in self.fields:
            self.fields["username"].widget.attrs["autocomplete"] = "off"
            self.fields["secret"].widget = forms.PasswordInput({"autocomplete": "new-password"})
            if self.instance.secret:
                self.fields["secret"].help_text = "Leave it blank to keep the saved one. A new server needs it again."

    def clean(self) -> dict[str, Any]:
        values = self.cleaned_data
        for name in ("ae_title", "calling_ae_title"):
            if not _AE_TITLE.fullmatch(values.get(name, "")):
                self.add_error(name, "An AE title has at most 16 plain letters, digits or signs, and no backslash.")
        secret = values.get("secret")
        if secret and not values.get("username") and not re.fullmatch(r"[!-~]+", secret):
            self.add_error("secret", "A token has no spaces or accents. For a password, give the user name too.")
        # A saved secret never follows the form to another server, or turns from a password into a token.
        same_server = urlsplit(values.get("url", ""))[:2] == urlsplit(getattr(self.instance, "url", ""))[:2]
        if secret == "" and same_server and "username" not in self.changed_data:
            values["secret"] = self.instance.secret
        return values

    def clean_url(self) -> str:
        url: str = self.cleaned_data["url"]
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and _HOST.fullmatch(parts.hostname or "") and parts.port != 0
        except ValueError:
            usable = False
        if not usable or re.search(r"[\s?#]", url):
            raise ValidationError("Give the server's base address, starting with http:// or https://.")
        if parts.username is not None:
            raise ValidationError("Put the user name and password in their own fields.")
        return url.rstrip("/")


class SenderForm(LinkForm):
    title = "Allowed sender"
    hints = {
        "network": "A machine, such as 192.168.1.20, or a network, such as 192.168.1.0/24. This machine is 127.0.0.1.",
        "ae_title": "Leave it blank to allow any AE title from that address.",
    }

    class Meta:
        model = Sender
        fields = ("name", "network", "ae_title")

    def clean_network(self) -> str:
        typed = self.cleaned_data["network"].replace("localhost", "127.0.0.1")
        try:
            network = ipaddress.IPv4Network(typed, strict=False)
        except ValueError:
            raise ValidationError("Give an IPv4 address or network. A host name can be forged.") from None
        if network.prefixlen < _WIDEST_NETWORK or network.network_address.is_unspecified:
            raise ValidationError("Name the sender's own address or network. The DICOM port has no other login.")
        return str(network).removesuffix("/32")


class PollingForm(LinkForm):
    title = str(Source.Kind.DICOMWEB.label)
    needed = ("url",)
    hints = {"url": "The DICOMweb root, such as http://pacs:8042/dicom-web."}

    class Meta:
        model = Source
        fields = ("name", "url", *_LOGIN, "interval", "since")


class FolderForm(LinkForm):
    title = str(Source.Kind.FOLDER.label)
    needed = ("folder",)

    class Meta:
        model = Source
        fields = ("name", "folder", "since")

    def clean_folder(self) -> str:
        # Windows's "Copy as path" adds the quotes.
        path = Path(self.cleaned_data["folder"].strip('"'))
        if not path.is_absolute() or not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises when access is denied)
            raise ValidationError("The server has no such folder. Give its full path.")
        path, own = path.resolve(), Path(settings.DATA_DIR).resolve()
        if path.is_relative_to(own) or own.is_relative_to(path):
            raise ValidationError("Choose a folder apart from LungLens's own data, or it would read its own files.")
        self.instance.interval = 1
        return str(path)


class _PacsForm(LinkForm):
    objects_sent = forms.MultipleChoiceField(
        label="Objects to send",
        choices=[(name, kind.label[0].upper() + kind.label[1:]) for name, kind in KINDS.items()],
        widget=forms.CheckboxSelectMultiple,
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["objects_sent"] = self.instance.objects_sent or list(KINDS)

    def clean_objects_sent(self) -> list[str]:
        chosen: list[str] = self.cleaned_data["objects_sent"]
        if chosen == ["seg"]:
            raise ValidationError("Choose another as well. A segmentation cannot say that a report is retracted.")
        return chosen


class StoreForm(_PacsForm):
    title = str(Destination.Kind.STORE.label)
    needed = ("host", "ae_title")

    class Meta:
        model = Destination
        fields = ("name", "host", "port", "ae_title", "calling_ae_title", "objects_sent", *_CHOICES)

    def clean_host(self) -> str:
        host: str = self.cleaned_data["host"]
        if not _HOST.fullmatch(host) or host.count(":") == 1:
            raise ValidationError("Give a host name or an IP address alone. The port has its own field.")
        return host


class StowForm(_PacsForm):
    title = str(Destination.Kind.STOW.label)
    needed = ("url",)
    hints = PollingForm.hints

    class Meta:
        model = Destination
        fields = ("name", "url", *_LOGIN, "objects_sent", *_CHOICES)


class RecordForm(LinkForm):
    title = str(Destination.Kind.FHIR.label)
    needed = ("url",)
    hints = {"url": "The base of a FHIR R4 server, such as https://ehr.example.org/fhir."}

    class Meta:
        model = Destination
        fields = ("name", "url", *_LOGIN, "identifier_system", "gives_vital_signs", "sends_reports", *_CHOICES)


FORMS: dict[str, type[LinkForm]] = {
    "sender": SenderForm,
    Source.Kind.DICOMWEB: PollingForm,
    Source.Kind.FOLDER: FolderForm,
    Destination.Kind.STORE: StoreForm,
    Destination.Kind.STOW: StowForm,
    Destination.Kind.FHIR: RecordForm,
}
