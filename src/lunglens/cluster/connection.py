"""Starting or joining a Ray cluster without any word to the outside."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch
from urllib.parse import urlsplit

from lunglens.cluster.errors import ClusterError

_CONNECT_SECONDS = 10


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Join the cluster at `address`, or start one if it is "local". A connection that the caller made is used as is."""
    import ray

    if ray.is_initialized():
        yield
        return
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0"))
        if address == "local":
            stack.enter_context(_kept_private())
        elif address != "auto":
            _check_reachable(address)
        stack.callback(ray.shutdown)
        try:
            dashboard = False if address == "local" else None
            ray.init(address, include_dashboard=dashboard, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, RuntimeError, ValueError) as error:
            raise ClusterError(f"The Ray cluster {address} cannot be used: {error}") from error
        yield


@contextmanager
def _kept_private() -> Iterator[None]:
    """Keep a local cluster on the loopback interface.

    Even with the dashboard and usage statistics off, Ray starts its API server, whose first act is to ask the cloud
    metadata addresses where it runs. No option stops that, and Ray Data does not need the server, so it is left out.
    """
    from ray._private import ray_constants, services

    with (
        patch.dict(os.environ, {ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch.object(services, "start_api_server", return_value=("", None)),
    ):
        yield


def _check_reachable(address: str) -> None:
    """Ray itself keeps trying a dead address for many minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if "://" in address or not (parts.hostname and parts.port):
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
    except ValueError:
        raise ClusterError(f'The cluster address must be "local", "auto" or HOST:PORT, not "{address}".') from None
    except OSError as error:
        raise ClusterError(f"No Ray cluster answers at {address}: {error.strerror or 'timed out'}.") from error
