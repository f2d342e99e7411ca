"""Resolves a URL to its store and path."""

import os
from functools import cache
from typing import Any
lazy import getpass

lazy import fsspec

from mrtools.errors import JobError, format_install_hint
from mrtools.storage.remote.s3 import S3Store
from mrtools.storage.remote.stores import Store
from mrtools.storage.remote.webhdfs import WebHdfsStore


def is_http_url(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def resolve_url(url: str) -> tuple[Store, str]:
    if is_http_url(url):
        raise JobError(f"{url}: an HTTP URL can only be an input; name a file, or an s3:// or webhdfs:// URL")
    scheme, _, rest = url.partition("://")
    store = _create_store(scheme, rest.partition("/")[0], os.getpid())
    return store, store.get_path(url)


@cache
def _create_store(scheme: str, server: str, _pid: int) -> Store:
    """Cached per process, since a connection does not survive a fork."""
    root = f"{scheme}://{server}/"
    try:
        if scheme not in (*fsspec.available_protocols(), *fsspec.registry):
            raise JobError(f"{scheme}:// is not a URL scheme that fsspec supports; write ./{scheme}:/ for a local name")
        if scheme == "webhdfs":
            return WebHdfsStore(fsspec.url_to_fs(root, skip_instance_cache=True, **_get_webhdfs_defaults(server))[0])
        fs = fsspec.url_to_fs(root, use_listings_cache=False)[0]
    except ImportError as error:
        extra = "s3" if scheme in ("s3", "s3a") else "remote"
        has_extra = extra == "s3" or error.name in ("fsspec", "requests")
        remedy = format_install_hint(extra) if has_extra else str(error)
        raise JobError(f"{scheme}:// needs a package that is not installed; {remedy}") from None
    except OSError as error:
        if scheme != "hdfs":
            raise
        remedy = f"use the NameNode's web port instead, as in webhdfs://{server.partition(':')[0]}:{WebHdfsStore.PORT}/"
        cause = str(error).partition("\n")[0]
        raise JobError(f"hdfs:// needs Hadoop's libhdfs and Java ({cause}); {remedy}") from None
    return (S3Store if scheme in ("s3", "s3a") else Store)(fs)


def _get_webhdfs_defaults(server: str) -> dict[str, Any]:
    """Return Hadoop 3's port and the user name that Hadoop's own client would send."""
    configured = fsspec.config.conf.get("webhdfs", {})
    defaults: dict[str, Any] = {}
    if ":" not in server.rpartition("@")[2] and "port" not in configured:
        defaults["port"] = WebHdfsStore.PORT
    if "@" not in server and not {"user", "token", "kerberos"} & set(configured):
        defaults["user"] = os.environ.get("HADOOP_USER_NAME") or getpass.getuser()
    return defaults
