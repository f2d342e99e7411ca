"""An S3 server on loopback: moto, which keeps its objects in memory."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from s3fs import S3FileSystem

from tests.cluster.servers import HOST, Server, fetch_url, find_free_ports, wait_until


@contextmanager
def run_server(directory: Path) -> Iterator[dict[str, str]]:
    """Run the server, with no buckets, and yield the environment variables that a client needs."""
    (port,) = find_free_ports(1)
    url = f"http://{HOST}:{port}"
    # Nothing here may fall back on the account, the settings or the metadata service of whoever runs the tests.
    env = {
        "AWS_ENDPOINT_URL": url,
        "AWS_ENDPOINT_URL_S3": url,
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_SESSION_TOKEN": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    with Server("s3", [sys.executable, "-m", "moto.server", "-H", HOST, "-p", str(port)], directory, env) as moto:
        wait_until(lambda: fetch_url(url), moto)
        yield env


def create_filesystem(env: Mapping[str, str]) -> S3FileSystem:
    """A client for the server that yielded `env`. It caches no listings, so it sees what other processes write."""
    return S3FileSystem(
        endpoint_url=env["AWS_ENDPOINT_URL"],
        key=env["AWS_ACCESS_KEY_ID"],
        secret=env["AWS_SECRET_ACCESS_KEY"],
        use_listings_cache=False,
    )
