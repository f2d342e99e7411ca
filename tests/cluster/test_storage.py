"""The filters and the local engine on real S3 and HDFS servers."""

import os

import fsspec
import pytest

from mrtools.errors import JobError
from mrtools.runtime.task import OutputSegment, group_by_partition
from mrtools.storage.inputs import find_inputs
from mrtools.storage.sink import Destination
from mrtools.storage.source import read_split_chunks
from mrtools.storage.split import Split
from tests.cluster import hdfs, s3
from tests.cluster.servers import HOST, find_free_ports


@pytest.fixture(params=["s3_bucket", "hdfs_directory"])
def url(request, env):
    directory = request.getfixturevalue(request.param)
    env.update({name: value for name, value in os.environ.items() if name.startswith("AWS_")})
    return directory


def read_files(url):
    fs, path = fsspec.url_to_fs(url, use_listings_cache=False)
    return {name.removeprefix(f"{path}/"): fs.cat_file(name) for name in fs.find(path)}


def test_splits_in_and_parts_out(bash, url):
    bash(f"seq 300000 | sed 's/$/ caf\\xe9/' | tee in | mr-run --map-only -o '{url}/in/a b#1?'").ok()
    job = "mr-run -m mr-map -r mr-reduce --split-size 700K"
    bash(f"{job} -p 5 --output-dir {url}/out {url}/in && {job} -p 2 --output-dir {url}/out {url}/in").ok()
    assert bash(f"mr-shuffle {url}/out").ok() == bash(f"{job} in").ok()
    fs, path = fsspec.url_to_fs(url, use_listings_cache=False)
    names = [name.removeprefix(f"{path}/") for name in fs.find(path)]
    assert names == ["in/a b#1?", "out/_SUCCESS", "out/part-00000", "out/part-00001"]


def test_a_failed_upload_publishes_nothing(bash, url):
    bash(f"echo old | mr-shuffle -o {url}/out").ok()
    ran = bash(f"{{ seq 3000000 | sed 's/$/\\t1/'; echo short; }} | mr-map -k 1 -v 2 -o {url}/out")
    assert (ran.status, "-:3000001:" in ran.err) == (1, True)
    assert read_files(url) == {"out": b"old\n"}
    if url.startswith("s3:"):
        assert s3.create_filesystem(os.environ).list_multipart_uploads(url.removeprefix("s3://")) == []
    bash(f"mr-shuffle -o {url}/out /dev/null").ok()
    assert read_files(url) == {"out": b""}


def test_store_concatenates_segments_into_part(url, monkeypatch):
    fs, path = fsspec.url_to_fs(url)
    texts = [b"a" * (5 << 20), b"b" * (5 << 20) + b"odd", b"c"]
    for number, text in enumerate(texts):
        fs.pipe_file(f"{path}/work/{number}", text)
    segments = [OutputSegment(0, Split("", f"{url}/work/{number}", len(text), 0)) for number, text in enumerate(texts)]
    monkeypatch.delattr("mrtools.storage.remote.open_url")  # Nothing may be read.
    with Destination(directory=f"{url}/out").open_sink() as sink:
        sink.write_partitions(group_by_partition(segments))
    assert read_files(f"{url}/out") == {"part-00000": b"".join(texts), "_SUCCESS": b""}


def test_paginated_listing_is_complete(bash, url):
    fs, path = fsspec.url_to_fs(url)
    count = 2 + (1000 if url.startswith("s3:") else 2 * hdfs.LISTING_PAGE)
    fs.pipe({f"{path}/{number}": b"x" for number in range(count)})
    assert bash(f"mr-run --dry-run {url}").ok().startswith(b"inputs: %d\n" % count)


def test_input_replaced_after_listing_fails(url):
    fs, path = fsspec.url_to_fs(url)
    fs.pipe_file(f"{path}/a", b"old\n")
    splits = find_inputs([url, f"{url}/a"])
    assert [b"".join(map(bytes, read_split_chunks(split))) for split in splits] == [b"old\n", b"old\n"]
    fs.pipe_file(f"{path}/a", b"new\n")
    for split in splits:
        with pytest.raises(JobError, match="the file changed while the job ran"):
            list(read_split_chunks(split))


def test_s3_version_id_selects_old_version(bash, s3_bucket, s3_env, env):
    env.update(s3_env)
    fs, bucket = s3.create_filesystem(s3_env), s3_bucket.removeprefix("s3://")
    fs.call_s3("put_bucket_versioning", Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
    version_id = fs.call_s3("put_object", Bucket=bucket, Key="a", Body=b"old\n")["VersionId"]
    fs.pipe_file(f"{bucket}/a", b"newer\n")
    assert bash(f"mr-shuffle '{s3_bucket}/a?versionId={version_id}'").ok() == b"old\n"


def test_hdfs_output_keeps_mode(bash, hdfs_directory):
    fs, path = fsspec.url_to_fs(hdfs_directory)
    script = f"echo a | mr-shuffle -o {hdfs_directory}/file && echo a | mr-shuffle --output-dir {hdfs_directory}/parts"
    bash(script).ok()
    fs.chmod(f"{path}/file", "600")
    fs.chmod(f"{path}/parts", "700")
    bash(script).ok()
    assert [fs.info(f"{path}/{name}")["permission"] for name in ("file", "parts")] == ["600", "700"]


def test_missing_bucket_or_key_fails(bash, s3_bucket, s3_env, env):
    env.update(s3_env)
    for arguments in (f"{s3_bucket}/none", f"-o {s3_bucket}-none/a", f"--output-dir {s3_bucket}-none/a"):
        name = arguments.split()[-1]
        assert bash(f"mr-run {arguments}")[1:] == (f"mr-run: {name}: No such file or directory\n", 1)


def test_unreachable_namenode_fails(bash):
    name = f"webhdfs://{HOST}:{find_free_ports(1)[0]}/a"
    assert bash(f"mr-map {name}").err == f"mr-map: {name}: cannot reach the server: Connection refused\n"


def test_hdfs_urls_without_libhdfs_point_to_webhdfs(bash, hdfs_cluster):
    ran = bash(f"ARROW_LIBHDFS_DIR=$PWD HADOOP_HOME=$PWD mr-map {hdfs_cluster.url}/a")
    assert ran.status == 1
    assert f"webhdfs://{HOST}:9870/" in ran.err
