"""Durability and crash recovery of local outputs."""

import os

import pytest

from mrtools.storage import libc
from mrtools.storage.output import open_output, open_output_directory


def write_directory(path, data):
    with open_output_directory(str(path)) as parts, parts.open_part(0) as write:
        write(data)


def test_data_is_synced_before_rename(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, (tmp_path / "out").exists())))
    with open_output(f"{tmp_path}/out") as write:
        write(b"a\n")
    assert synced == [((tmp_path / "out").stat().st_ino, False), (tmp_path.stat().st_ino, True)]


def test_interrupted_non_atomic_exchange_is_rolled_back(tmp_path, monkeypatch):
    monkeypatch.setattr(libc, "try_exchange_paths", lambda *_: False)
    write_directory(tmp_path / "d", b"older\n")
    write_directory(tmp_path / "d", b"old\n")
    (tmp_path / "d").rename(tmp_path / ".d.mrtools-0123abcd-old")  # As if killed between the two renames.
    (tmp_path / ".d.mrtools-0123abcd").mkdir()
    with pytest.raises(TypeError):
        write_directory(tmp_path / "d", "not bytes")
    assert (os.listdir(tmp_path), (tmp_path / "d/part-00000").read_bytes()) == (["d"], b"old\n")
