import os

import pytest

from lunglens.cluster.connection import connected
from tests.reading.spotter import save_spotter

# Set before the cluster starts, so that its workers inherit them and nothing looks for real keys or a cloud.
ENVIRONMENT = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": "testing" * 8,
    "RAY_OVERRIDE_RESOURCES": '{"CPU": 2}',
}


@pytest.fixture(scope="module")
def cluster():
    """The address of a real Ray cluster on this machine."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in ENVIRONMENT.items():
            patch.setenv(name, value)
        with connected("local"):
            import ray

            yield ray.get_runtime_context().gcs_address


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_spotter(tmp_path_factory.mktemp("models") / "spotter.lunglens")


@pytest.fixture
def bucket(cluster):
    """A local stand-in for S3, as a file system and as the options that lead a URI to it."""
    from moto.server import ThreadedMotoServer
    from pyarrow import fs

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    options = f"?endpoint_override=127.0.0.1:{server.get_host_and_port()[1]}&scheme=http&region=us-east-1"
    storage, _ = fs.FileSystem.from_uri(f"s3://archive{options}&allow_bucket_creation=true")
    storage.create_dir("archive")
    yield storage, options
    server.stop()
