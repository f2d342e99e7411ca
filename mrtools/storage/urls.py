"""URLs as text, and as local paths."""

import re


def resolve_file_url(name: str) -> str:
    """Return the local path of a file:// URL, and any other `name` unchanged. As in Hadoop, "%" is literal."""
    if "://" not in name:
        return name
    path = re.sub(r"^(?:file|local)://(?:localhost(?=/))?", "", name)
    return "./-" if path == "-" != name else path


def get_file_name(name: str) -> str:
    """Return the last component of a path or URL, without an HTTP query or an S3 version."""
    return re.sub(r"^(https?://[^?#]*).*|^(s3a?://.*)\?versionId=.*", r"\1\2", name).rpartition("/")[2]


def is_url(name: str) -> bool:
    scheme, separator, _ = name.partition("://")
    return bool(separator) and scheme.replace("+", "").isalnum()
