"""HTTP connections to a DICOMweb or FHIR server."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import requests

from lunglens.exchange.errors import ExchangeError, UnreachableError
from lunglens.imaging.limits import MAX_FILE_BYTES

TIMEOUT = (3.0, 60.0)
"""Seconds to connect, and to wait for more of an answer."""

_SERVER_FAULTS = {
    401: "refused the user name, password or token",
    408: "timed out",
    429: "is too busy",
    502: "is not available",
    503: "is not available",
    504: "timed out",
}


@dataclass(frozen=True)
class Endpoint:
    """A server's base URL. `secret` is the password of `username` or, without one, a bearer token."""

    url: str
    username: str = ""
    secret: str = field(default="", repr=False)

    def __str__(self) -> str:
        return self.url.rstrip("/")


def new_session(endpoint: Endpoint) -> requests.Session:
    session = requests.Session()
    # Patient data goes to the address that was set up and nowhere else: no redirect, and no system proxy.
    session.max_redirects = 0
    session.trust_env = False
    session.verify = os.environ.get("REQUESTS_CA_BUNDLE") or True
    session.hooks["response"].append(_refuse_oversize)
    # Packing a film takes the server longer than sending it, and would hide its size from the limit.
    session.headers["Accept-Encoding"] = "identity"
    if endpoint.username:
        session.auth = (endpoint.username.encode(), endpoint.secret.encode())  # type: ignore[assignment]
    elif endpoint.secret:
        session.headers["Authorization"] = f"Bearer {endpoint.secret}"
    return session


@contextmanager
def explained(endpoint: Endpoint) -> Iterator[None]:
    """Turn the failure of a request into a plain message. Those of `requests` quote the query, which names patients."""
    try:
        yield
    except requests.HTTPError as error:
        status = error.response.status_code
        if status in _SERVER_FAULTS:
            raise UnreachableError(f"{endpoint} {_SERVER_FAULTS[status]} (HTTP {status}).") from None
        raise ExchangeError(f"{endpoint} answered with HTTP {status}.") from None
    except requests.exceptions.SSLError:
        raise UnreachableError(f"{endpoint} has no TLS certificate that this machine trusts.") from None
    except requests.TooManyRedirects:
        raise UnreachableError(f"{endpoint} redirects to another address. Enter that address instead.") from None
    except (ValueError, TypeError, LookupError, AttributeError, SyntaxError):
        raise ExchangeError(f"{endpoint} gave an answer that is not in the expected format. Check the URL.") from None
    except requests.RequestException:
        raise UnreachableError(f"{endpoint} does not answer.") from None


def _refuse_oversize(response: requests.Response, **_: object) -> None:
    if int(response.headers.get("Content-Length", 0)) > MAX_FILE_BYTES:
        response.close()
        raise ExchangeError(f"The server's answer is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB.")
