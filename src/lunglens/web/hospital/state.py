"""What the pages and the running link share within one server. Importing it loads no DICOM library."""

from typing import TYPE_CHECKING

from lunglens.web.queue import Bell

if TYPE_CHECKING:
    from lunglens.exchange.receiver import Receiver

work, settings = Bell(), Bell()

ports: "list[tuple[int, Receiver]]" = []
"""The DICOM port and its receiver, if this server has one."""


def changed() -> None:
    """Make every thread look at the settings again."""
    settings.ring()
    work.ring()
