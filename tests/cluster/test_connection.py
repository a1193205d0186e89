import socket

import pytest

from lunglens.cluster import ClusterError, archive, read_archive
from lunglens.cluster.connection import connected


@pytest.mark.parametrize("address", ["head", "ray://127.0.0.1:10001", "127.0.0.1:port"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(ClusterError, match="HOST:PORT"), connected(address):
        pass


def test_a_dead_address_is_refused_at_once():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(ClusterError, match="No Ray cluster"), connected(f"127.0.0.1:{silent.getsockname()[1]}"):
            pass


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(archive, "find_spec", lambda name: None)
    with pytest.raises(ClusterError, match=r"\.\[cluster\]"):
        read_archive(["films"], "results")
