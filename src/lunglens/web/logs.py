"""Log lines that hold no patient data."""

import logging
import traceback
from typing import Any


class WithoutPatientData(logging.Formatter):
    """Gives an exception's type and place but not its message, which may quote a name, a note or a table row."""

    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    def formatException(self, ei: Any) -> str:
        kind, _, trace = ei
        return "".join(traceback.format_tb(trace)) + getattr(kind, "__name__", "")
