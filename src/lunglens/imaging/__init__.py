"""Files, folders and zips in; radiographs as a viewer shows them out."""

from lunglens.imaging.dicom import TRANSFER_SYNTAXES
from lunglens.imaging.discovery import find_images, images_in_file
from lunglens.imaging.errors import ImageError
from lunglens.imaging.formats import MAKER
from lunglens.imaging.header import Header
from lunglens.imaging.loading import Loadable, load, read_header
from lunglens.imaging.radiograph import Radiograph
from lunglens.imaging.sources import ImageSource

__all__ = [
    "MAKER",
    "TRANSFER_SYNTAXES",
    "Header",
    "ImageError",
    "ImageSource",
    "Loadable",
    "Radiograph",
    "find_images",
    "images_in_file",
    "load",
    "read_header",
]
