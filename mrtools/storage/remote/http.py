"""An HTTP input, read as one stream: a web server need not serve ranges or know a size."""

import io
import os
import string
import urllib.request
from http import HTTPStatus
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit

from mrtools import __version__
from mrtools.errors import AttemptError, JobError
from mrtools.storage.remote.errors import translate_store_errors

# Applies to each socket operation, so a transfer that makes progress has no time limit.
IDLE_TIMEOUT_SECONDS = 300.0
_COMPLETE_STATUSES = (HTTPStatus.OK, HTTPStatus.NON_AUTHORITATIVE_INFORMATION, HTTPStatus.NO_CONTENT)
_TRANSIENT_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
# Compressed data is recognised by its content, which works only for formats with a magic number.
_SUPPORTED_ENCODINGS = ("identity", "gzip", "x-gzip", "zstd")


class HttpReader(io.RawIOBase):
    def __init__(self, url: str) -> None:
        self._url = url
        try:
            self._response = _send_request(url)
        except HTTPError as error:
            error.close()
            is_transient = error.code in _TRANSIENT_STATUSES or error.code >= HTTPStatus.INTERNAL_SERVER_ERROR
            raise (AttemptError if is_transient else JobError)(f"{url}: {_format_status(error.code)}") from None
        if self._response.status not in _COMPLETE_STATUSES:
            raise JobError(f"{url}: {_format_status(self._response.status)}, expected 200 with the complete body")
        if (
            encoding := self._response.headers.get("Content-Encoding") or "identity"
        ).lower() not in _SUPPORTED_ENCODINGS:
            raise JobError(f"{url}: unsupported Content-Encoding {encoding!r}; pipe it in from curl --compressed")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with translate_store_errors(self._url):
            size = int(self._response.readinto(buffer))
        if len(buffer) and not size and (missing_bytes := self._response.length):  # http.client reports a normal EOF.
            raise AttemptError(f"{self._url}: the response ended {missing_bytes} bytes before its Content-Length")
        return size

    def close(self) -> None:
        if hasattr(self, "_response"):
            self._response.close()
        super().close()


def _send_request(url: str) -> Any:
    """GET `url` with its escapes unchanged, since a signature may cover them. urllib obeys the proxy variables."""
    parts = urlsplit(url)
    origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    target = quote(os.fsencode(url.removeprefix(f"{parts.scheme}://{parts.netloc}")), safe=string.punctuation)
    opener = urllib.request.build_opener()
    opener.addheaders = [("User-Agent", f"mrtools/{__version__}")]
    if parts.username is not None:  # Sent to this origin only, also after a redirect.
        passwords = urllib.request.HTTPPasswordMgrWithPriorAuth()
        passwords.add_password(None, origin, unquote(parts.username), unquote(parts.password or ""), True)
        opener.add_handler(urllib.request.HTTPBasicAuthHandler(passwords))
    return opener.open(origin + target, timeout=IDLE_TIMEOUT_SECONDS)


def _format_status(status: int) -> str:
    return f"HTTP status {status}" + (f" ({HTTPStatus(status).phrase})" if status in HTTPStatus else "")
