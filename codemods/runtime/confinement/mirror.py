"""A throwaway copy of the whole file system that costs nothing until it is written to.

It starts as links to the real files. Before a write, each such link on the way is replaced: a
folder by a folder of links, a file by a copy. The user's own links stay links, within the copy.
Files are reached through `posix`, as `os` and `open` are redirected, and a test may mock them.
"""

from __future__ import annotations

import contextlib
import fcntl
import io
import itertools
import os
import posix
import shutil
import stat
import threading
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

# Copied at the start, nearest first, for C code and other programs, which replace no link.
_ENTRIES_SEEDED = 2000
_BYTES_SEEDED = 64 << 20
_NEVER_WRITTEN = (".git", "__pycache__", "node_modules", "site-packages")
_MOST_LINKS = 40  # past these, the system reports the loop


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


class Whereabouts(NamedTuple):
    place: str  # in the copy
    content: str  # the same once it has been copied, and until then the real file


class Mirror:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self.root = os.path.join(folder, "copy")
        self._threads = threading.RLock()  # a signal handler may write in the midst of a write
        os.register_at_fork(after_in_child=lambda: setattr(self, "_threads", threading.RLock()))

    def original(self, path: str) -> str:
        return (path[len(self.root) :] or "/") if is_within(path, self.root) else path

    def link_target(self, target: str) -> str:
        """What a link of the user's holds in the copy."""
        leaves = os.path.isabs(target) and not is_within(target, self._folder)
        return self.root + target if leaves else target

    def locate(self, path: str, follow: bool = True) -> Whereabouts:
        """Resolves an absolute path as the system would, if the run's changes were real."""
        steps, links = [Whereabouts(self.root, self.root)], 0
        names = self.original(path).split("/")[::-1]
        while names:
            name = names.pop()
            if name in ("", ".", ".."):
                del steps[max(1, len(steps) - name.count("..")) :]
                continue
            place, content = f"{steps[-1].place}/{name}", f"{steps[-1].content}/{name}"
            real = self.original(place)
            if real.startswith(("/dev/", "/proc/", "/sys/")) and not is_within(real, "/dev/shm"):
                return Whereabouts(*["/".join([real, *names[::-1]])] * 2)
            if real == self._folder:
                place = content = real
            target = _target(content)
            if place == content and is_within(place, self.root) and self._is_real(target):
                content = target
            elif target and (names or follow) and (links := links + 1) <= _MOST_LINKS:
                if os.path.isabs(target):
                    del steps[1:]
                names += self.original(target).split("/")[::-1]
                continue
            steps.append(Whereabouts(place, content))
        return steps[-1]

    def _is_real(self, target: str) -> bool:
        return self.link_target(target) != target

    def to_read(self, path: str, follow: bool = True) -> Whereabouts:
        found = self.locate(path, follow)
        if posix.access(found.content, os.F_OK):
            return found
        with self._lock():  # a folder is missing for a moment while its link is replaced
            return self.locate(path, follow)

    def to_change(self, path: str, follow: bool = True, keep_content: bool = True) -> str:
        """Where the file or folder can be changed."""
        with self._lock():
            place, content = self.locate(path, follow)
            if place != content:
                step = self.root
                for name in self.original(place).split("/")[1:]:
                    step = os.path.join(step, name)
                    if self._is_real(_target(step)):
                        self._take_over(step, keep_content)
        return place

    @contextlib.contextmanager
    def _lock(self) -> Iterator[None]:
        with self._threads, io.FileIO(f"{self._folder}/copy.lock", "a") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)  # unlike `flock`, no forked child goes on holding it
            yield

    def _take_over(self, link: str, keep_content: bool) -> None:
        real, draft = _target(link), f"{self._folder}/{posix.urandom(8).hex()}"
        facts = posix.stat(real)
        if stat.S_ISDIR(facts.st_mode):
            self._link_entries(real, draft)
        elif stat.S_ISREG(facts.st_mode):
            with (
                io.FileIO(real if keep_content else os.devnull) as old,
                io.FileIO(draft, "w") as new,
            ):
                shutil.copyfileobj(old, new)
            posix.chmod(draft, facts.st_mode)
        else:  # a pipe or a socket
            return
        posix.utime(draft, ns=(facts.st_atime_ns, facts.st_mtime_ns))  # rotations sort by it
        if stat.S_ISDIR(facts.st_mode):
            posix.unlink(link)
        posix.rename(draft, link)

    def _link_entries(self, real: str, copy: str) -> None:
        posix.mkdir(copy)
        # A folder may be open to enter and not to list.
        with contextlib.suppress(PermissionError), posix.scandir(real) as entries:
            for entry in entries:
                own = entry.is_symlink() and self.link_target(_target(entry.path))
                if entry.path != self._folder:
                    posix.symlink(own or entry.path, f"{copy}/{entry.name}")

    def seed(self, project: str) -> None:
        self._link_entries("/", self.root)
        pending, entries_left = deque([self.to_change(project)]), _ENTRIES_SEEDED
        bytes_left = _BYTES_SEEDED
        while pending:
            for entry in sorted(os.scandir(pending.popleft()), key=lambda entry: entry.name):
                with contextlib.suppress(OSError):
                    if not entries_left or entry.name in _NEVER_WRITTEN:
                        continue
                    place, real = self.locate(entry.path)
                    size = entry.stat().st_size if entry.is_file() else 0
                    # A link of the user's may lead into a folder that has no links yet.
                    opened = [real] if entry.is_dir() else []
                    opened += [os.path.dirname(real)] if place != entry.path else []
                    count = 1 + sum(_count(folder, entries_left // 4) for folder in opened)
                    is_small = count <= max(1, entries_left // 4) and size <= bytes_left // 4
                    if place != real and is_small:
                        entries_left, bytes_left = entries_left - count, bytes_left - size
                        self.to_change(place)
                        pending += [place] if entry.is_dir() else []


def _target(path: str) -> str:
    try:
        return posix.readlink(path)
    except OSError:
        return ""


def _count(folder: str, most: int) -> int:
    with os.scandir(folder) as entries:
        return len(list(itertools.islice(entries, most)))
