"""A throwaway copy of the whole file system that costs nothing until it is written to.

It starts as links to the real files. Before a write, each link on the way is replaced: a folder by
a folder of links, a file by a copy.
"""

from __future__ import annotations

import contextlib
import fcntl
import itertools
import os
import shutil
from collections import deque

# Copied at the start, nearest first, for C code and other programs, which replace no link.
_ENTRIES_SEEDED = 2000
_BYTES_SEEDED = 64 << 20
_NEVER_WRITTEN = (".git", "__pycache__", "node_modules", "site-packages")


def is_within(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


class Mirror:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self.root = os.path.join(folder, "copy")

    def is_exempt(self, path: str) -> bool:
        """Whether an absolute path is a device, the kernel's, or gradmend's own."""
        is_device = is_within(path, "/dev") and not is_within(path, "/dev/shm")
        is_ours = is_within(path, self._folder) and not is_within(path, self.root)
        return is_device or is_ours or is_within(path, "/proc") or is_within(path, "/sys")

    def original(self, path: str) -> str:
        return (path[len(self.root) :] or "/") if is_within(path, self.root) else path

    def to_read(self, path: str) -> str:
        """Where the run's version of an absolute path lies. It is never one of the copy's links."""
        place = self._place(path)
        with contextlib.suppress(OSError):
            target = os.readlink(place)
            if os.path.isabs(target) and not is_within(target, self._folder):
                return target
        return place

    def to_replace(self, path: str) -> str:
        """Where the name can be made, moved or removed."""
        self.to_change(os.path.dirname(self._place(path)))
        return self._place(path)

    def to_change(self, path: str, keep_content: bool = True) -> str:
        """Where the file or folder can be changed."""
        place = self._place(path)
        if not is_within(os.path.realpath(place), self._folder):
            with open(os.path.join(self._folder, "copy.lock"), "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                step = self.root
                for name in os.path.relpath(place, self.root).split(os.sep):
                    step = os.path.join(step, name)
                    self._take_over(step, keep_content)
        return place

    def _place(self, path: str) -> str:
        return self.root + self.original(path).rstrip("/")

    def _take_over(self, link: str, keep_content: bool = True) -> None:
        real = os.path.realpath(link)
        if not os.path.islink(link) or is_within(real, self._folder) or self.is_exempt(real):
            return
        draft = os.path.join(self._folder, "copy.draft")
        if os.path.isdir(real):
            _link_entries(real, draft)
        elif os.path.isfile(real) and keep_content:
            shutil.copy2(real, draft)
        elif os.path.isfile(real):
            open(draft, "w").close()
        elif os.path.exists(real):  # a pipe or a socket
            return
        os.unlink(link)
        if os.path.exists(draft):
            os.rename(draft, link)

    def seed(self, project: str) -> None:
        _link_entries("/", self.root)
        pending, entries_left = deque([self.to_change(project)]), _ENTRIES_SEEDED
        bytes_left = _BYTES_SEEDED
        while pending:
            for entry in sorted(os.scandir(pending.popleft()), key=lambda entry: entry.name):
                with contextlib.suppress(OSError):
                    if entry.is_file() and entries_left and entry.stat().st_size <= bytes_left // 4:
                        entries_left -= 1
                        bytes_left -= entry.stat().st_size
                        self._take_over(entry.path)
                    elif entry.is_dir() and entry.name not in _NEVER_WRITTEN:
                        with os.scandir(entry) as inner:
                            size = 1 + len(list(itertools.islice(inner, entries_left // 4)))
                        if size <= entries_left // 4 and entry.is_symlink():
                            entries_left -= size
                            self._take_over(entry.path)
                            pending.append(entry.path)


def _link_entries(real: str, copy: str) -> None:
    os.mkdir(copy)
    with contextlib.suppress(PermissionError):  # a folder that may be entered but not listed
        for name in os.listdir(real):
            os.symlink(os.path.join(real, name), os.path.join(copy, name))
