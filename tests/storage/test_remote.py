"""URLs on the two kinds of store: WebHDFS renames directories, and memory:// is an object store."""

import gzip
import os
import uuid

import fsspec
import pytest

from mrtools.errors import JobError
from mrtools.storage import remote
from mrtools.storage.inputs import find_inputs
from mrtools.storage.output import open_output
from mrtools.storage.remote import stores
from mrtools.storage.sink import Destination, StoredChunks
from mrtools.storage.split import Split
from tests.storage.mock_servers import WebHdfsHandler, run_server

pytestmark = pytest.mark.fork_server


class RemoteDirectory:
    def __init__(self, url):
        self.url = url
        self.fs, self.path = fsspec.url_to_fs(url, skip_instance_cache=True)

    def write_files(self, files):
        for name, data in files.items():
            self.fs.pipe_file(f"{self.path}/{name}", data)

    def read_files(self):
        return {name.removeprefix(f"{self.path}/"): self.fs.cat_file(name) for name in self.fs.find(self.path)}


@pytest.fixture
def object_store():
    return RemoteDirectory(f"memory://{uuid.uuid4().hex}")


@pytest.fixture(params=["webhdfs", "memory"])
def store(request, object_store):
    if request.param == "memory":
        yield object_store
        return
    with run_server(WebHdfsHandler) as server:
        yield RemoteDirectory(f"webhdfs://{server.address}/data")


def write_parts(url, *texts):
    with Destination(directory=url, part_count=len(texts)).open_sink() as sink:
        sink.write_partitions((number, text) for number, text in enumerate(texts))


def generate_then_fail():
    yield b"half"
    raise JobError("stop")


def test_reads_from_any_offset(store):
    data = os.urandom(700_000)
    store.write_files({"a": data})
    with remote.open_url(Split("a", f"{store.url}/a")) as file:
        for start, size in [(0, 10), (5, 300_000), (699_990, 100), (700_000, 1)]:
            file.seek(start)
            assert file.read(size) == data[start : start + size]
        file.seek(3)
        assert b"".join(iter(lambda: file.read(1000), b"")) == data[3:]


def test_directory_is_its_visible_files_in_byte_order(store):
    store.write_files(
        dict.fromkeys(["b", "a/z", "a.txt", "B", "_SUCCESS", ".git/x", "a/_tmp/y", "out/part-00000"], b"12")
    )
    splits = find_inputs([store.url + "/"], [f"{store.url}/out"])
    assert [(split.name, split.size) for split in splits] == [
        (f"{store.url}/{n}", 2) for n in ("B", "a.txt", "a/z", "b")
    ]


def test_directory_of_only_hidden_data_is_refused(store):
    store.write_files({"d/_SUCCESS": b"{}", "d/._SUCCESS.crc": b"crc", "d/.keep": b""})
    assert find_inputs([f"{store.url}/d"]) == []
    store.write_files({"d/_temporary/x": b"a\n"})
    with pytest.raises(JobError, match='every file is hidden, such as "_temporary/x"'):
        find_inputs([f"{store.url}/d"])


def test_file_is_committed_atomically(store):
    store.write_files({"a": b"old"})
    with pytest.raises(JobError, match="stop"), open_output(f"{store.url}/a") as write:
        for text in generate_then_fail():
            write(text)
    assert store.read_files() == {"a": b"old"}
    with open_output(f"{store.url}/a") as write:
        write(b"new")
        assert store.read_files()["a"] == b"old"
    assert store.read_files() == {"a": b"new"}


def test_parts_replace_an_earlier_jobs_only_on_success(store):
    write_parts(f"{store.url}/out", [b"a"], [], [b"c"])
    before = {"out/part-00000": b"a", "out/part-00001": b"", "out/part-00002": b"c", "out/_SUCCESS": b""}
    assert store.read_files() == before
    with pytest.raises(JobError, match="stop"):
        write_parts(f"{store.url}/out", [b"x"], generate_then_fail())
    assert store.read_files() == before
    write_parts(f"{store.url}/out", [b"x"])
    assert store.read_files() == {"out/part-00000": b"x", "out/_SUCCESS": b""}


@pytest.mark.parametrize("name", ["out/notes.txt", "out/part-00000", "out"])
def test_other_files_are_not_replaced(store, name):
    store.write_files({name: b"precious"})
    with pytest.raises(JobError, match=r"cannot replace|Not a directory"):
        write_parts(f"{store.url}/out", [b"x"])
    assert store.read_files() == {name: b"precious"}


def test_incomplete_commit_is_rejected_as_input_and_can_be_replaced(object_store, monkeypatch):
    out = f"{object_store.url}/out"
    write_parts(out, [b"a"], [b"b"])
    with monkeypatch.context() as patch, pytest.raises(JobError, match="cannot reach the server"):
        patch.setattr(
            stores.Store, "concatenate_files", lambda *_: (_ for _ in ()).throw(ConnectionResetError(104, ""))
        )
        write_parts(out, [b"x"], [b"y"])
    assert "out/_SUCCESS" not in object_store.read_files()
    with pytest.raises(JobError, match="found _INCOMPLETE"):
        find_inputs([out])
    write_parts(out, [b"x"])
    assert object_store.read_files() == {"out/part-00000": b"x", "out/_SUCCESS": b""}


@pytest.mark.parametrize(("header", "remaining"), [(b"", {}), (b"name\n", {"segment": b"text\n"})])
def test_remote_segment_is_renamed_to_part_unless_header_is_needed(store, header, remaining):
    store.write_files({"segment": b"text\n"})
    with Destination(directory=f"{store.url}/out", header=header).open_sink() as sink:
        sink.write_partitions([(0, StoredChunks([Split("segment", f"{store.url}/segment", 5, 0)]))])
    assert store.read_files() == {"out/part-00000": header + b"text\n", "out/_SUCCESS": b"", **remaining}


def test_commands_take_urls(bash, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a").write_bytes(b"one two caf\xe9\n" * 5000)
    (tmp_path / "in/b").write_bytes(gzip.compress(b"two three\n"))
    bash("mr-run -m mr-map -r mr-reduce --split-size 9K -o file://$PWD/out.gz file://$PWD/in").ok()
    expected = b"caf\xe9\t5000\none\t5000\nthree\t1\ntwo\t5001\n"
    assert gzip.decompress((tmp_path / "out.gz").read_bytes()) == expected
    assert bash("mr-map file://$PWD/in | mr-shuffle | mr-reduce").ok() == expected


@pytest.mark.parametrize(
    ("url", "message"),
    [("memory://none/a", "memory://none/a: No such file or directory"), ("nosuch://a", "not a URL scheme")],
)
def test_bad_urls(bash, url, message):
    result = bash(f"mr-map {url}")
    assert result.status == 1
    assert message in result.err


def test_missing_driver_names_its_extra(bash, tmp_path):
    (tmp_path / "fsspec.py").write_text("raise ModuleNotFoundError(name='fsspec')")
    assert "pip install '.[s3]'" in bash("PYTHONPATH=. mr-map s3://bucket/a").err
