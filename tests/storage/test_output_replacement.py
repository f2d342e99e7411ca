"""Replacing an output: its permissions, and file systems that restrict rename(2)."""

import os
import shlex

import pytest

from mrtools.storage.permissions import copy_permissions

requires_root = pytest.mark.skipif(os.geteuid() != 0, reason="changing the group of a file needs root")


@pytest.fixture
def acl_bash(bash):
    if bash("touch probe; setfacl -m u:123:r probe && rm probe").status:
        pytest.skip("setfacl is missing, or the file system has no ACLs")
    return bash


@pytest.fixture
def mount_bash(bash):
    """Like `bash`, in a private mount namespace."""
    if bash("unshare -Urm true").status:
        pytest.skip("no mount namespace can be created")
    return lambda script: bash(f"unshare -Urm bash -c {shlex.quote(script)}")


@pytest.mark.parametrize("setup", ["chmod 600 out; setfacl -m u:123:rw out", "chmod 640 out; setfacl -dm u:123:rw ."])
def test_replaced_file_keeps_its_acl(acl_bash, setup):
    assert acl_bash(f"touch out; {setup}; getfacl out >acl; mr-shuffle -o out; getfacl out | diff acl -").ok() == b""


def test_replaced_directory_keeps_its_acls(acl_bash):
    setup = "mkdir d; setfacl -m u:123:rx -m d:u:123:r d; mr-run --output-dir d; getfacl d d/* >acl"
    script = f"{setup}; mr-run --output-dir d; getfacl d d/* | diff acl -; grep -c ^user:123 acl"
    assert acl_bash(script).ok() == b"3\n"


def test_additional_parts_get_the_most_private_mode(bash):
    script = "umask 022; mr-run -p 2 --output-dir d; chmod 600 d/*1; mr-run -p 3 --output-dir d; stat -c %a d/*"
    assert bash(script).ok() == b"644\n644\n600\n600\n"


@requires_root
def test_parts_get_the_group_of_a_setgid_directory(bash):
    script = "umask 022; mkdir d; chgrp 123 d; chmod 2750 d; mr-run --output-dir d; stat -c %g:%a d d/*"
    assert bash(script).ok() == b"123:2750\n123:644\n123:644\n"


@requires_root
def test_another_group_does_not_get_the_rights_of_the_old_group(tmp_path, monkeypatch):
    old, new = tmp_path / "old", tmp_path / "new"
    old.touch()
    new.touch()
    os.chown(old, -1, 123)
    old.chmod(0o664)
    monkeypatch.setattr(os, "chown", lambda *_: None)  # As for a user who is not in group 123.
    copy_permissions(str(old), str(new))
    assert new.stat().st_mode & 0o777 == 0o644


@pytest.mark.parametrize(("create", "option"), [("touch", "-o"), ("mkdir", "--output-dir")])
def test_bind_mount_is_refused_before_any_work(mount_bash, create, option):
    result = mount_bash(
        f"{create} a b; echo x >in; mount --bind a b; mr-run -m 'touch result' {option} b in >&2; ls -A"
    )
    assert result.out == b"a\nb\nin\n"
    assert "b: a mount point cannot be replaced" in result.err


def test_directory_in_a_lower_overlayfs_layer_is_replaced(mount_bash):
    setup = "mkdir t; mount -t tmpfs t t; cd t; mkdir l u w m; echo old | mr-run -p 2 --output-dir l/d"
    mount = "mount -t overlay -o userxattr,lowerdir=l,upperdir=u,workdir=w overlay m || exit 77"
    result = mount_bash(f"{setup}; {mount}; echo new | mr-run --output-dir m/d; ls -A m m/d; cat m/d/*")
    if result.status == 77:
        pytest.skip("overlayfs cannot be mounted")
    assert result.ok() == b"m:\nd\n\nm/d:\n_SUCCESS\npart-00000\nnew\n"
