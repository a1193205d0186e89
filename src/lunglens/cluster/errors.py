from lunglens.findings import LungLensError


class ClusterError(LungLensError):
    """The cluster or the storage cannot be used. What was read before stays in the results."""
