"""Files, folders and zips in; radiographs as a viewer shows them out."""

from lunglens.imaging.errors import ImageError
from lunglens.imaging.header import Header
from lunglens.imaging.loading import Loadable, load, read_header
from lunglens.imaging.radiograph import Radiograph
from lunglens.imaging.sources import ImageSource, find_images

__all__ = ["Header", "ImageError", "ImageSource", "Loadable", "Radiograph", "find_images", "load", "read_header"]
