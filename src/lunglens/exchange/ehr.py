"""Talking to a FHIR R4 server: finding the patient, searching, and posting a transaction."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any, Self
from urllib.parse import urljoin, urlsplit

from lunglens.exchange.endpoint import TIMEOUT, Endpoint, explained, new_session
from lunglens.exchange.errors import ExchangeError
from lunglens.imaging import Header

MAX_PAGES = 50

Resource = dict[str, Any]
Query = Mapping[str, str | list[str]]

_FHIR_JSON = "application/fhir+json"
_ACCENTS = re.compile("[\u0300-\u036f'\u2019]")
_NAME_SEPARATORS = re.compile(r"[\s^,.\-]+")


class NoMatchError(ExchangeError):
    """The record does not hold exactly one patient who is certainly the one on the film."""


class Ehr:
    """A connection to a FHIR server. `identifier_system` names the identifier that films carry as Patient ID."""

    def __init__(self, endpoint: Endpoint, identifier_system: str = "", timeout: tuple[float, float] = TIMEOUT) -> None:
        self.endpoint, self._system, self._timeout = endpoint, identifier_system, timeout
        self._session = new_session(endpoint)
        # Without strict handling, a server may ignore a search parameter that it does not know.
        self._session.headers.update({"Accept": _FHIR_JSON, "Prefer": "handling=strict"})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def check(self) -> None:
        """Raise unless this is an R4 server that lets us search. Its capability statement needs no login."""
        with explained(self.endpoint):
            version = str(self._request("GET", f"{self.endpoint}/metadata")["fhirVersion"])
            if not version.startswith(("4.0", "4.3")):
                raise ExchangeError(f"{self.endpoint} speaks FHIR {version[:20]}, and LungLens needs R4.")
            self.search("Patient", {"identifier": "lunglens-connection-test"})

    def find_patient(self, header: Header) -> str:
        """The reference of the one patient whose identifier, name and birth date all agree with the film's."""
        if not (header.patient_id and header.patient_name and header.birth_date):
            raise NoMatchError("The film lacks a patient ID, name or birth date, so its patient cannot be confirmed.")
        token = "|".join(re.sub(r"[\\,|$]", r"\\\g<0>", part) for part in (self._system, header.patient_id) if part)
        with explained(self.endpoint):
            holders = [
                patient
                for patient in self.search("Patient", {"identifier": token})
                if patient.get("active", True) and self._holds(patient, header.patient_id)
            ]
            matches = {
                patient["id"]
                for patient in holders
                if patient.get("birthDate") == header.birth_date
                and any(names_agree(header.patient_name, name) for name in patient.get("name", ()))
            }
        if len(matches) == 1:
            return f"Patient/{matches.pop()}"
        if matches:
            raise NoMatchError("Several patients in the health record have this ID, name and birth date.")
        if holders:
            raise NoMatchError("The patient with this ID in the health record has another name or birth date.")
        raise NoMatchError("No patient in the health record has this ID.")

    def search(self, kind: str, parameters: Query) -> list[Resource]:
        """Every match, from every page."""
        with explained(self.endpoint):
            return [
                entry["resource"]
                for page in self._pages(f"{self.endpoint}/{kind}", parameters)
                for entry in page.get("entry", ())
                if entry.get("resource", {}).get("resourceType") == kind
            ]

    def send(self, bundle: Resource) -> None:
        """Post a transaction, and raise unless the server confirms every entry."""
        with explained(self.endpoint):
            receipt = self._request("POST", str(self.endpoint), json=bundle, headers={"Content-Type": _FHIR_JSON})
            stored = [entry for entry in receipt.get("entry", ()) if entry["response"]["status"].startswith("2")]
        if len(stored) != len(bundle["entry"]):
            raise ExchangeError(f"{self.endpoint} did not confirm that it stored the report.")

    def _holds(self, patient: Resource, patient_id: str) -> bool:
        return any(
            identifier.get("value") == patient_id and self._system in ("", identifier.get("system"))
            for identifier in patient.get("identifier", ())
        )

    def _pages(self, url: str, parameters: Query) -> Iterator[Resource]:
        base = urlsplit(url)
        for _ in range(MAX_PAGES):
            page = self._request("GET", url, params=parameters)
            if page["resourceType"] != "Bundle":
                raise ValueError("not a search result")
            yield page
            following = next((link["url"] for link in page.get("link", ()) if link["relation"] == "next"), None)
            if following is None:
                return
            # A server behind a proxy writes its inner address in links, and our credentials must not follow them.
            url = urlsplit(urljoin(url, following))._replace(scheme=base.scheme, netloc=base.netloc).geturl()
            parameters = {}
        raise ExchangeError(f"{self.endpoint} gave more than the limit of {MAX_PAGES} pages for one search.")

    def _request(self, method: str, url: str, **options: Any) -> Resource:
        response = self._session.request(method, url, timeout=self._timeout, **options)
        response.raise_for_status()
        response.encoding = "utf-8"
        return dict(response.json())


def names_agree(dicom_name: str, name: Mapping[str, Any]) -> bool:
    """Whether two names have the same words, in any order, case or accents. One may add a middle name."""
    recorded = _words(" ".join([name.get("family", ""), *name.get("given", ())])) or _words(name.get("text", ""))
    for spelling in dicom_name.split("="):
        # The fourth and fifth parts are titles.
        written = _words(" ".join(spelling.split("^")[:3]))
        shared = set(written) & set(recorded)
        if written and "".join(written) == "".join(recorded):
            return True
        if len(shared) >= 2 and shared in (set(written), set(recorded)):
            return True
    return False


def _words(name: str) -> list[str]:
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", name).casefold())
    return [word for word in _NAME_SEPARATORS.split(plain) if word]
