"""Results as DICOM objects and FHIR resources, and the networking that carries them. It knows no queue."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lunglens.exchange.bundle import fhir_bundle
    from lunglens.exchange.instance import Edition, encode
    from lunglens.exchange.results import dicom_results

__all__ = ["Edition", "dicom_results", "encode", "fhir_bundle"]

_HOMES = {"Edition": "instance", "dicom_results": "results", "encode": "instance", "fhir_bundle": "bundle"}


def __getattr__(name: str) -> Any:
    """The DICOM libraries take half a second to import, which FHIR and the receiver should not pay."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
