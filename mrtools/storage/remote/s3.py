"""Amazon S3 and compatible object stores."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

lazy from fsspec.asyn import sync
lazy from s3fs.core import _error_wrapper

from mrtools.errors import JobError
from mrtools.storage import cleanup
from mrtools.storage.interfaces import WriteFunction
from mrtools.storage.remote.stores import UPLOAD_BYTES, Store
from mrtools.storage.remote.versions import FileVersion

_VERSION_QUERY = "?versionId="


class S3Store(Store):
    """Lists and reads by exact key: s3fs's own calls normalise slashes and take an empty page for the last one."""

    _MIN_PART_BYTES, _MAX_PART_BYTES, _MAX_PART_COUNT = 5 << 20, 5 << 30, 10_000

    def get_path(self, url: str) -> str:
        return url.partition("://")[2].removesuffix("/")  # Any further slash is part of the key.

    def _parse_path(self, path: str) -> dict[str, str]:
        """Return the request parameters that identify the object at `path`."""
        path, _, version_id = path.partition(_VERSION_QUERY)
        bucket, key = self.fs._find_bucket_key(path)
        return {"Bucket": bucket, "Key": key, **({"VersionId": version_id} if version_id else {}), **self.fs.req_kw}

    def _list_objects(self, directory: str, page_size: int = 1000) -> Iterator[tuple[str, dict[str, Any]]]:
        bucket, prefix = self.fs._find_bucket_key(f"{directory}/")
        request = {"Bucket": bucket, "Prefix": prefix, "MaxKeys": page_size, **self.fs.req_kw}
        while True:
            page = self.fs.call_s3("list_objects_v2", **request)
            yield from ((entry["Key"].removeprefix(prefix), entry) for entry in page.get("Contents", ()))
            if not page.get("IsTruncated"):
                return
            request |= {"ContinuationToken": page["NextContinuationToken"], "MaxKeys": 1000}

    def get_info(self, path: str) -> dict[str, Any] | None:
        request, head_error = self._parse_path(path), None
        if request["Key"] and not request["Key"].endswith("/"):
            try:
                head = self.fs.call_s3("head_object", **request)
                return {"type": "file", "size": head["ContentLength"], "ETag": head.get("ETag")}
            except FileNotFoundError:
                pass
            except PermissionError as error:  # The credentials may be valid only below the prefix.
                head_error = error
        with suppress(FileNotFoundError):
            if "VersionId" not in request and (any(self._list_objects(path, page_size=1)) or not request["Key"]):
                return {"type": "directory", "size": 0}
        if head_error:
            raise head_error
        return None

    def is_directory(self, path: str) -> bool:
        """False if the credentials are valid but may not list or read, which writing an object does not need."""
        try:
            return super().is_directory(path)
        except PermissionError as error:
            if getattr(error.__cause__, "response", {}).get("Error", {}).get("Code") not in ("AccessDenied", "403"):
                raise
            return False

    def check_bucket(self, path: str) -> None:
        if _VERSION_QUERY in path:
            raise JobError(f"s3://{path}: an output cannot have a versionId; remove the query")
        super().check_bucket(path)

    def list_files(self, directory: str) -> Iterator[tuple[str, FileVersion]]:
        for name, entry in self._list_objects(directory):
            if not entry["Key"].endswith("/"):
                yield name, FileVersion.from_info({"size": entry["Size"], "ETag": entry.get("ETag")})

    def _fetch_range(self, path: str, version: FileVersion, start: int, end: int) -> bytes:
        async def get_object() -> bytes:
            response = await self.fs._call_s3("get_object", Range=f"bytes={start}-{end - 1}", **self._parse_path(path))
            with closing(response["Body"]) as body:
                # Compared here, since not every S3 server obeys If-Match.
                version.check_info({"size": version.size, "ETag": response.get("ETag")})
                return bytes(await body.read())

        return bytes(sync(self.fs.loop, _error_wrapper, get_object, retries=self.fs.retries))

    def _check_fetched_version(self, path: str, version: FileVersion) -> None:
        """The response's own ETag has been checked, which saves a request."""

    @contextmanager
    def create_file(self, path: str) -> Iterator[WriteFunction]:
        file = self.fs.open(path, "wb", block_size=UPLOAD_BYTES, autocommit=False)
        is_committed = False

        def write(data: bytes | memoryview) -> None:
            file.blocksize = max(UPLOAD_BYTES, file.tell() >> 9)  # Parts must grow, since their number is limited.
            file.write(data)

        def abort_upload() -> None:
            file.closed = True  # Otherwise its finalizer would upload the buffer.
            if not is_committed:
                with suppress(Exception):  # The original error is the one to report.
                    file.discard()

        with cleanup.defer_action(abort_upload):
            yield write
            file.close()
            file.commit()
            is_committed = True

    create_staging_file = create_file

    def can_concatenate(self, sizes: Sequence[int]) -> bool:
        return len(sizes) == 1 or (
            len(sizes) <= self._MAX_PART_COUNT
            and min(sizes[:-1]) >= self._MIN_PART_BYTES
            and max(sizes) <= self._MAX_PART_BYTES
        )

    def concatenate_files(self, sources: Sequence[str], target: str) -> None:
        if len(sources) == 1:
            self.fs.cp_file(sources[0], target)
        else:
            self.fs.merge(target, list(sources))
