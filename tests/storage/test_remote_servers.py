"""S3, WebHDFS and HTTP inputs and outputs on loopback servers that fail or change during a job."""

import base64
import gzip
import os
import time

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from mrtools.errors import AttemptError, JobError
from mrtools.storage import remote
from mrtools.storage.inputs import find_inputs
from mrtools.storage.output import open_output
from mrtools.storage.remote import http
from mrtools.storage.sink import Destination, StoredChunks
from mrtools.storage.split import Split
from tests.storage.mock_servers import HttpHandler, S3Handler, WebHdfsHandler, run_server

# The shell is forked while a server thread runs, and calls exec at once.
pytestmark = [pytest.mark.fork_server, pytest.mark.filterwarnings("ignore:.*is multi-threaded:DeprecationWarning")]


@pytest.fixture(autouse=True)
def _clear_network_settings(monkeypatch, env):
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("AWS_")]:
        monkeypatch.delenv(name)
        env.pop(name, None)


@pytest.fixture
def s3(env):
    with run_server(S3Handler) as server:
        env.update(
            AWS_ENDPOINT_URL=f"http://{server.address}",
            AWS_ACCESS_KEY_ID="testing",
            AWS_SECRET_ACCESS_KEY="testing",
            AWS_DEFAULT_REGION="us-east-1",
            AWS_EC2_METADATA_DISABLED="true",
            AWS_CONFIG_FILE=os.devnull,
            AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        )
        yield server


@pytest.fixture
def hdfs():
    with run_server(WebHdfsHandler) as server:
        server.url = f"webhdfs://{server.address}"
        yield server


@pytest.fixture
def web():
    with run_server(HttpHandler) as server:
        server.url = f"http://{server.address}"
        yield server


def read_input(url):
    (split,) = find_inputs([url])
    with remote.open_url(split) as file:
        return file.read()


def write_output(url, data):
    with open_output(url) as write:
        write(data)


def test_s3_object_replaced_between_splits_fails(bash, s3):
    s3.files["in"] = b"old\n" * 50_000

    def replace_after_first_read(request):
        if sum(earlier.command == "GET" for earlier in s3.requests) > 1:
            s3.files["in"] = b"new\n" * 50_000

    s3.intercept = replace_after_first_read
    result = bash("mr-run -m mr-map -r mr-reduce --split-size 64K s3://bucket/in")
    assert result.status == 1
    assert "s3://bucket/in: the file changed while the job ran (ETag is" in result.err


def test_s3_urls_read_the_exact_keys(bash, s3):
    keys = ["logs", "logs/a", "marker/a", "tree//a", "tree/a", "tree/b//c", "tree/b/c", "key", "key?versionId=1"]
    s3.files.update({key: f"{key}\n".encode() for key in keys} | {"marker": b""})
    names = ["logs", "logs/", "marker", "tree", "tree//", "key?versionId=1"]
    output = bash("mr-map " + " ".join(f"'s3://bucket/{name}'" for name in names)).ok().decode()
    assert output.split()[::2] == [*keys[:7], "tree//a", "key?versionId=1"]


def test_s3_old_parts_are_removed_after_empty_listing_page(bash, s3):
    s3.files.update({"out/part-00000": b"old\n", "out/part-00001": b"old\n", "out/_SUCCESS": b""})
    bash("echo new | mr-shuffle --output-dir s3://bucket/out").ok()
    assert s3.files == {"out/part-00000": b"new\n", "out/_SUCCESS": b""}


def test_s3_output_needs_only_write_permission(bash, s3):
    s3.intercept = lambda request: request.command in ("PUT", "POST") or request.send_error_code(403, "AccessDenied")
    bash("echo new | mr-shuffle -o s3://bucket/out").ok()
    assert s3.files == {"out": b"new\n"}


@pytest.mark.parametrize("operand", ["in", "in/a"])
@pytest.mark.parametrize("replacement", [b"new\n", b"n\n", b"new\nnew\n"])
def test_hdfs_file_replaced_after_listing_fails(hdfs, operand, replacement):
    write_output(f"{hdfs.url}/in/a", b"old\n")
    (split,) = find_inputs([f"{hdfs.url}/{operand}"])
    write_output(f"{hdfs.url}/in/a", replacement)
    with pytest.raises(JobError, match="in/a: the file changed while the job ran"), remote.open_url(split) as file:
        file.read()


def test_datanode_error_is_not_data(hdfs):
    hdfs.files["/a"] = b"x\n"
    hdfs.intercept = lambda request: "datanode" in request.query and request.send_reply(403, b"no")
    with pytest.raises(JobError, match="403") as failure:
        read_input(f"{hdfs.url}/a")
    assert "user.name" not in str(failure.value)  # The query may hold a delegation token.


def test_httpfs_output_replaces_existing_file(bash, hdfs):
    hdfs.is_httpfs, hdfs.files["/data/out"] = True, b"old\n"
    bash(f"echo new | mr-shuffle -o {hdfs.url}/data/out").ok()
    assert hdfs.files == {"/data/out": b"new\n"}


def test_refused_rename_fails_and_restores_old_output(hdfs):
    hdfs.is_httpfs, hdfs.files["/data/out"] = True, b"old\n"

    def reject_new_file(request):
        if request.query["op"] == "RENAME" and hdfs.files[request.name.removeprefix("/webhdfs/v1")] == b"new\n":
            request.send_reply(200, {"boolean": False})

    hdfs.intercept = reject_new_file
    with pytest.raises(JobError, match="refused to rename"):
        write_output(f"{hdfs.url}/data/out", b"new\n")
    assert hdfs.files == {"/data/out": b"old\n"}


@pytest.mark.parametrize(("has_acl", "expected"), [(False, "640"), (True, "600")])
def test_replacing_hdfs_output_does_not_widen_access(hdfs, has_acl, expected):
    hdfs.files["/data/out"] = b"old\n"
    hdfs.attributes["/data/out"] = {"permission": "640", "group": "audit", "aclBit": has_acl}
    write_output(f"{hdfs.url}/data/out", b"new\n")
    assert (hdfs.attributes["/data/out"]["permission"], hdfs.attributes["/data/out"]["group"]) == (expected, "audit")


@pytest.mark.parametrize("accepted_count", [0, 1])
def test_parts_are_copied_if_concat_is_refused(hdfs, accepted_count):
    segments = {f"/work/{index}": b"%02d\n" % index for index in range(23)}
    hdfs.files.update(segments)

    def reject_concat(request):
        concat_count = sum(earlier.query["op"] == "CONCAT" for earlier in hdfs.requests)
        if request.query["op"] == "CONCAT" and concat_count > accepted_count:
            request.send_exception(400, "HadoopIllegalArgumentException")

    hdfs.intercept = reject_concat
    with Destination(directory=f"{hdfs.url}/data/out").open_sink() as sink:
        sink.write_partitions([(0, StoredChunks(Split(path, hdfs.url + path, 3, 0) for path in segments))])
    assert hdfs.files["/data/out/part-00000"] == b"".join(segments.values())


def test_unlistable_hdfs_directory_fails(hdfs):
    hdfs.files.update({"/in/a": b"a\n", "/in/private/b": b"b\n"})
    hdfs.intercept = lambda request: "private" in request.name and request.send_exception(403, "AccessControlException")
    with pytest.raises(JobError, match="Permission denied"):
        find_inputs([f"{hdfs.url}/in"])


def test_unlistable_directory_fails_with_default_fsspec_walk():
    class RestrictedFileSystem(MemoryFileSystem):
        find = fsspec.AbstractFileSystem.find

        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(path.removeprefix("restricted://"))

        def ls(self, path, **options):
            if path.endswith("private"):
                raise PermissionError(path)
            return super().ls(path, **options)

    fsspec.register_implementation("restricted", RestrictedFileSystem, clobber=True)
    RestrictedFileSystem().pipe({"/restricted/a": b"a\n", "/restricted/private/b": b"b\n"})
    with pytest.raises(JobError, match="Permission denied"):
        find_inputs(["restricted://restricted"])


@pytest.mark.parametrize(
    ("status", "is_retried"), [(206, False), (401, False), (403, False), (404, False), (429, True), (503, True)]
)
def test_http_error_names_status(web, status, is_retried):
    web.intercept = lambda request: request.send_reply(status, b"error\n")
    with pytest.raises(JobError, match=f"HTTP status {status}") as failure:
        read_input(f"{web.url}/a")
    assert isinstance(failure.value, AttemptError) == is_retried


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (b"a\n", {"Content-Length": 4}),
        (b"2\r\na\n\r\n", {"Transfer-Encoding": "chunked"}),
        (b"a\n", {"Content-Encoding": "br"}),
    ],
)
def test_truncated_or_undecodable_http_body_fails(web, body, headers):
    web.intercept = lambda request: request.send_reply(200, body, headers)
    with pytest.raises(JobError, match=r"before its Content-Length|IncompleteRead|unsupported Content-Encoding"):
        read_input(f"{web.url}/a")


def test_http_timeout_limits_idle_time_not_total_time(web, monkeypatch):
    def send_slowly(request):
        request.send_reply(200, headers={"Content-Length": 24})
        for _ in range(12):
            time.sleep(0.05)
            request.wfile.write(b"a\n")

    web.intercept = send_slowly
    monkeypatch.setattr(http, "IDLE_TIMEOUT_SECONDS", 0.5)
    with remote.open_url(Split("a", f"{web.url}/a")) as file:
        assert file.read() == b"a\n" * 12
    monkeypatch.setattr(http, "IDLE_TIMEOUT_SECONDS", 0.01)
    with pytest.raises(AttemptError, match="timed out"), remote.open_url(Split("a", f"{web.url}/a")) as file:
        file.read()


def test_http_request_uses_proxy_and_keeps_escapes(bash, web):
    with run_server(HttpHandler) as proxy:
        assert bash(f"http_proxy=http://{proxy.address} mr-shuffle '{web.url}/a%2Fb c?sig=x%2Fy%2b%7E'").ok() == b"ok\n"
    assert {request.path for request in proxy.requests} == {f"{web.url}/a%2Fb%20c?sig=x%2Fy%2b%7E"}
    assert web.requests == []


def test_http_credentials_go_only_to_their_origin(web):
    with run_server(HttpHandler) as other:
        locations = {"/a": "/b", "/b": f"http://{other.address}/c"}
        web.intercept = lambda request: request.send_reply(302, headers={"Location": locations[request.name]})
        assert read_input(f"http://user:p%40ss@{web.address}/a") == b"ok\n"
    expected = "Basic " + base64.b64encode(b"user:p@ss").decode()
    assert {request.headers["Authorization"] for request in web.requests} == {expected}
    assert {request.headers["Authorization"] for request in other.requests} == {None}


@pytest.mark.parametrize("command", ["mr-map -k 3", "mr-run --attempts 1 -m false", "mr-shuffle /dev/null -o"])
def test_errors_omit_url_credentials_and_query(bash, web, command):
    result = bash(f"{command} 'http://user:p@secret@{web.address}/a?sig=secret'")
    assert (result.status, f"{web.url}/a" in result.err, "secret" in result.err) == (1, True, False)


def test_mapper_raw_file_name_omits_query(bash, web, tmp_path):
    web.intercept = lambda request: request.send_reply(200, gzip.compress(b"text"))
    (tmp_path / "job.py").write_text("""
import os
from mrjob.job import MRJob

class Job(MRJob):
    def mapper_raw(self, path, uri):
        yield os.path.basename(path), open(path).read()

if __name__ == "__main__":
    Job.run()
""")
    assert bash(f"mr-run -f job.py '{web.url}/a.txt.gz?sig=x/y'").ok() == b'"a.txt"\t"text"\n'


def test_file_url_output_keeps_mode_and_symlink(bash, tmp_path):
    bash("echo old > target; chmod 600 target; ln -s target link; echo new | mr-shuffle -o file://$PWD/link").ok()
    target = tmp_path / "target"
    assert ((tmp_path / "link").is_symlink(), target.stat().st_mode & 0o777) == (True, 0o600)
    assert target.read_text() == "new\n"


def test_split_by_replaces_directories_on_each_store(bash, s3, hdfs):
    for url in ("s3://bucket/out", f"{hdfs.url}/out"):
        command = f"mr-shuffle --split-by 1 --output-dir {url}"
        script = f"echo old | {command} && printf 'a/b\\nc d\\n' | {command} && mr-shuffle {url}"
        assert bash(script).ok() == b"a/b\nc d\n"
    expected = {"out/1=a%2Fb/part-00000": b"a/b\n", "out/1=c d/part-00000": b"c d\n", "out/_SUCCESS": b""}
    assert s3.files == expected
    assert {name[1:]: data for name, data in hdfs.files.items() if data is not None} == expected
