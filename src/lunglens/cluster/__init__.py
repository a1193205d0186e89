"""Reading an archive on many machines, with Ray Data."""

from lunglens.cluster.archive import ArchiveSummary, read_archive
from lunglens.cluster.errors import ClusterError

__all__ = ["ArchiveSummary", "ClusterError", "read_archive"]
