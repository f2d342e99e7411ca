"""Inputs and outputs that are URLs, with the semantics of local ones as far as a store allows."""

from mrtools.storage.remote.inputs import find_preferred_hosts, load_driver, open_url
from mrtools.storage.remote.outputs import make_directory, open_work_directory, remove_path
from mrtools.storage.remote.stores import make_staging_path

__all__ = [
    "find_preferred_hosts",
    "load_driver",
    "make_directory",
    "make_staging_path",
    "open_url",
    "open_work_directory",
    "remove_path",
]
