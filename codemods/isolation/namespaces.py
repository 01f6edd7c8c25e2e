"""The strongest protection: every folder is an overlay, and the only network is a new loopback.

All mounts are made read-only first, so a folder that takes no overlay is safe too.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import shutil
import socket
import stat
import struct
import tempfile
from collections.abc import Iterable
from pathlib import Path

from .kernel import libc

_NEW_MOUNTS, _NEW_IPC, _NEW_USERS, _NEW_NETWORK = 0x20000, 0x8000000, 0x10000000, 0x40000000
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000
_MOUNT_SETATTR, _AT_CWD, _AT_RECURSIVE, _READ_ONLY = 442, -100, 0x8000, 1
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_KERNELS_OWN = (Path("/dev"), Path("/proc"), Path("/sys"))
_SHARED_MEMORY = Path("/dev/shm")
_BYTES_COPIED = 64 << 20  # in all, of the files that lie beside a mount point


def enter(folder: str, named: Iterable[str], allow_network: bool) -> None:
    """Only `folder` stays really writable. `named` are paths that the command may well write to."""
    here = os.getcwd()
    _unshare(_NEW_USERS | _NEW_MOUNTS | _NEW_IPC | (0 if allow_network else _NEW_NETWORK))
    _mount(None, "/", _PRIVATE | _RECURSIVE)
    points = _mount_points()
    _mount(folder, folder, _BIND)
    _set_read_only("/", True, _AT_RECURSIVE)
    _set_read_only(folder, False)
    _set_read_only("/proc", False)  # CUDA names its threads there
    real = f"/proc/self/fd/{os.open(folder, os.O_PATH)}"  # a way in that no overlay hides
    layers = _Layers(real, points, [here, *named])
    layers.overlay(_SHARED_MEMORY, [layers.memory])
    root = layers.cover(Path("/"))
    _mount(real, root + folder, _BIND)
    if not allow_network:
        _start_loopback(f"{real}/hosts", f"{root}/etc/hosts")
    os.chroot(root)
    os.chdir(here)


class _Layers:
    def __init__(self, store: str, points: list[Path], named: list[str]) -> None:
        self._above_mounts = {parent for point in points for parent in point.parents}
        paths = [Path(os.path.realpath(path)) for path in named]
        self._ways = {str(step) for p in paths for step in (p, *p.parents) if os.path.isdir(step)}
        self._disk, self.memory = tempfile.mkdtemp(dir=store), tempfile.mkdtemp(dir=store)
        _mount("tmpfs", self.memory, kind="tmpfs")
        self._bytes_left = _BYTES_COPIED

    def cover(self, folder: Path) -> str:
        """A throwaway stand-in for a folder with mounts below it, which takes no overlay."""
        entries = list(os.scandir(folder))
        stand_in = tempfile.mkdtemp(dir=self.memory)
        os.chmod(stand_in, stat.S_IMODE(folder.stat().st_mode) | stat.S_IRWXU)
        for entry in entries:
            with contextlib.suppress(FileNotFoundError, PermissionError, ConnectionError):
                self._place(entry, os.path.join(stand_in, entry.name))
        return stand_in

    def _place(self, entry: os.DirEntry[str], target: str) -> None:
        path = Path(entry.path)
        if entry.is_symlink():
            os.symlink(os.readlink(path), target)
        elif entry.is_dir():
            os.mkdir(target)
            if path in _KERNELS_OWN or not os.access(path, os.R_OK):
                _mount(path, target, _BIND | _RECURSIVE)
            elif path in self._above_mounts:
                _mount(self.cover(path), target, _BIND | _RECURSIVE)
            elif not self.overlay(path, [self._disk, self.memory], target):
                _mount(path, target, _BIND | _RECURSIVE)
        elif entry.is_file():  # and no socket, behind which a daemon would act for the run
            if entry.stat().st_size <= self._bytes_left // 4:
                self._bytes_left -= entry.stat().st_size
                shutil.copy2(path, target)
            else:
                Path(target).touch()
                _mount(path, target, _BIND)

    def overlay(self, folder: Path, stores: list[str], target: str | None = None) -> bool:
        """Whether one of the `stores` could take the folder's changes."""
        for store in stores:
            with contextlib.suppress(OSError):
                lower = os.open(folder, os.O_PATH)  # so that no name has to be escaped
                try:
                    upper, work = self._upper(folder, store), tempfile.mkdtemp(dir=store)
                    options = f"lowerdir=/proc/self/fd/{lower},upperdir={upper},workdir={work}"
                    _mount(
                        "overlay", target or folder, 0, "overlay", f"{options},userxattr,volatile"
                    )
                finally:
                    os.close(lower)
                return True
        return False

    def _upper(self, folder: Path, store: str) -> str:
        upper = tempfile.mkdtemp(dir=store)
        os.chmod(upper, stat.S_IMODE(folder.stat().st_mode) | stat.S_IRWXU)
        # An overlay cannot copy another user's folder up, so the way to ours is made beforehand.
        for way in self._ways:
            if way.startswith(f"{folder}/"):
                os.makedirs(os.path.join(upper, os.path.relpath(way, folder)), exist_ok=True)
        return upper


def _unshare(flags: int) -> None:
    """Every user and group keeps its number. Only root may map more than its own, from outside."""
    process, maps = os.getpid(), {"setgroups": "deny"}
    for name, own in (("uid_map", os.geteuid()), ("gid_map", os.getegid())):
        ranges = map(str.split, Path("/proc/self", name).read_text().splitlines())
        known = "".join(f"{first} {first} {count}\n" for first, _, count in ranges)
        maps[name] = f"{own} {own} 1" if os.geteuid() else known
    unshared, tell = os.pipe()
    if not (mapper := os.fork()):
        try:
            os.close(tell)
            os.read(unshared, 1)
            for name, text in maps.items():
                Path(f"/proc/{process}", name).write_text(text)
            os._exit(0)
        finally:
            os._exit(1)
    try:
        libc("unshare", flags)
    finally:
        os.close(tell)
        _, failure = os.waitpid(mapper, 0)
    if failure:
        raise PermissionError("the users could not be mapped")


def _mount_points() -> list[Path]:
    fields = (line.split()[4] for line in Path("/proc/self/mountinfo").read_bytes().splitlines())
    names = (re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), one) for one in fields)
    return [Path(os.fsdecode(name)) for name in names]


def _mount(
    source: str | Path | None, target: str | Path, flags: int = 0, kind: str = "", options: str = ""
) -> None:
    paths = (source and os.fsencode(source), os.fsencode(target))
    libc("mount", paths[0] or None, paths[1], kind.encode(), flags, options.encode())


def _set_read_only(path: str, is_read_only: bool, flags: int = 0) -> None:
    to_set, to_clear = (_READ_ONLY, 0) if is_read_only else (0, _READ_ONLY)
    attributes = struct.pack("4Q", to_set, to_clear, 0, 0)
    libc("syscall", _MOUNT_SETATTR, _AT_CWD, os.fsencode(path), flags, attributes, len(attributes))


def _start_loopback(own_hosts: str, hosts: str) -> None:
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sh22x", b"lo", _UP))
    # torchrun and gloo meet at this machine's name, whose usual address is gone.
    Path(own_hosts).write_text(f"127.0.0.1 localhost {socket.gethostname()}\n::1 ip6-localhost\n")
    with contextlib.suppress(FileNotFoundError):
        _mount(own_hosts, hosts, _BIND)
