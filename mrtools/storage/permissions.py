"""Copying owner, group, mode and ACLs to a replacement file, without ever widening access."""

import os
import stat
from contextlib import suppress

_DEFAULT_ACL = "system.posix_acl_default"
_ACCESS_ACLS = ("system.posix_acl_access", "system.nfs4_acl")


def copy_permissions(source: str, target: str | int) -> None:
    """Give `target`, a path or descriptor, the permissions of `source`, if that exists."""
    try:
        status = os.stat(source)
    except FileNotFoundError:
        return
    for uid in (-1, status.st_uid):
        with suppress(OSError):
            os.chown(target, uid, status.st_gid)
    mode, target_status = stat.S_IMODE(status.st_mode), os.stat(target)
    if target_status.st_uid != status.st_uid:
        mode &= ~stat.S_ISUID
    if target_status.st_gid != status.st_gid:
        # Users move between the classes "group" and "other", so each keeps only the rights that both had.
        has_acl = any(_read_attribute(source, name) for name in _ACCESS_ACLS)
        common_bits = 0 if has_acl else mode >> 3 & mode & 0o7
        mode = mode & ~(stat.S_ISGID | 0o077) | common_bits * 0o011
        with suppress(OSError):
            os.removexattr(target, _ACCESS_ACLS[0])
    elif not all(_copy_attribute(source, target, name) for name in _ACCESS_ACLS):
        mode &= ~0o077
    if stat.S_IMODE(os.stat(target).st_mode) != mode:  # On NFSv4, chmod(2) rewrites the ACL.
        with suppress(PermissionError):  # A file system without modes.
            os.chmod(target, mode)


def copy_directory_defaults(source: str, target: str) -> None:
    """Make new files in the private directory `target` get the group and ACL that they would get in `source`."""
    status = os.stat(source)
    with suppress(OSError):
        os.chown(target, -1, status.st_gid)
        os.chmod(target, 0o700 | status.st_mode & stat.S_ISGID)
    _copy_attribute(source, target, _DEFAULT_ACL)


def _read_attribute(path: str | int, name: str) -> bytes | None:
    with suppress(OSError):
        return os.getxattr(path, name)
    return None


def _copy_attribute(source: str, target: str | int, name: str) -> bool:
    """Set or remove the extended attribute `name` of `target` to match `source`. Return whether that succeeded."""
    value = _read_attribute(source, name)
    try:
        if value is not None:
            os.setxattr(target, name, value)
        elif _read_attribute(target, name) is not None:
            os.removexattr(target, name)
    except OSError:
        return False
    return True
