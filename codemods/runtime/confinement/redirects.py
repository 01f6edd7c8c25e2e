"""Leads every path that a Python program uses into the throwaway copy."""

from __future__ import annotations

import builtins
import contextlib
import functools
import io
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from .mirror import Mirror

# What a call does to each parameter that is a path. `-` is any other; `by-mode` looks at the next.
_OS = {
    "stat lstat access listdir readlink statvfs": "path:read",
    "mkdir mkfifo remove unlink": "path:replace",
    "chdir chmod chown lchown rmdir truncate utime setxattr removexattr": "path:change",
    "rename replace": "src:replace dst:replace",
    "link": "src:change dst:replace",
    "symlink": "src:point dst:replace",
    "open": "path:by-mode flags:-",
}
# Libraries that open files in compiled code: the module, the function, and its parameters.
_COMPILED = {
    "sqlite3.dbapi2": {"connect": "database:change"},
    "torch.serialization": {"save": "obj:- f:overwrite"},
    "torch.jit._serialization": {"load": "f:read"},
    "torch": {
        "_C.ScriptModule.save": "self:- filename:overwrite",
        "_C.ScriptFunction.save": "self:- filename:overwrite",
    },
    "safetensors.torch": {
        "save_file": "tensors:- filename:overwrite",
        "load_file": "filename:read",
    },
    "h5py._hl.files": {"make_fid": "name:by-mode mode:-"},
    "cv2": {"imwrite": "filename:overwrite", "imread": "filename:read"},
}
WRITING = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC


class Redirects:
    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror
        self._thread = threading.local()
        self._opened: dict[int, str] = {}  # by descriptor, for calls with `dir_fd`

    def install(self) -> None:
        for names, parameters in _OS.items():
            for name in filter(vars(os).__contains__, names.split()):
                plain = getattr(os, name)
                setattr(os, name, Unbound(self._wrap(plain, parameters)))
                for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
                    able.update([getattr(os, name)] if plain in able else [])
        opener = Unbound(self._wrap(io.open, "file:by-mode mode:-"))
        vars(builtins)["open"] = vars(io)["open"] = opener
        vars(os)["scandir"] = Unbound(functools.partial(self._scan, os.scandir))

    def imported(self, module: str) -> None:
        for dotted, parameters in _COMPILED.get(module, {}).items():
            *owners, name = dotted.split(".")
            with contextlib.suppress(AttributeError):  # another version of the library
                owner = functools.reduce(getattr, owners, sys.modules[module])
                setattr(owner, name, self._wrap(getattr(owner, name), parameters))

    def _wrap(self, function: Callable[..., Any], parameters: str) -> Callable[..., Any]:
        uses = [parameter.split(":") for parameter in parameters.split()]
        gives_descriptor = function is os.open

        @functools.wraps(function)
        def redirected(*args: Any, **kwargs: Any) -> Any:
            if getattr(self._thread, "is_busy", False):
                return function(*args, **kwargs)
            given = {**kwargs, **{name: args[i] for i, (name, _) in enumerate(uses[: len(args)])}}
            listed, path = list(args), ""
            for index, (name, use) in enumerate(uses):
                if use == "-" or not isinstance(given.get(name), (str, bytes, os.PathLike)):
                    continue
                if use == "by-mode":
                    use = _use_of_mode(given.get(uses[index + 1][0], "r"))
                base = kwargs.get(f"{name}_dir_fd", kwargs.get("dir_fd"))
                path = os.path.join(self._opened.get(base or -1, ""), os.fsdecode(given[name]))
                place = self._place(path, use)
                if place != os.fsdecode(given[name]):
                    value = os.fsencode(place) if isinstance(given[name], bytes) else place
                    if index < len(args):
                        listed[index] = value
                    else:
                        kwargs[name] = value
            result = function(*listed, **kwargs)
            if gives_descriptor:
                self._opened[result] = os.path.abspath(path)
            return result

        return redirected

    def _place(self, path: str, use: str) -> str:
        """The path itself, where that already leads to the right place."""
        whole, mirror = os.path.abspath(path), self._mirror
        if not path or mirror.is_exempt(whole) or (use == "point" and not os.path.isabs(path)):
            return path
        with self._unredirected():
            if use == "read":
                place = mirror.to_read(whole)
            elif use in ("replace", "point"):
                place = mirror.to_replace(whole)
            else:
                place = mirror.to_change(whole, keep_content=use != "overwrite")
        return path if place == whole and ".." not in path else place

    def real_path(self, path: str) -> str:
        """Where the system takes a path, through the copy's links too."""
        with self._unredirected():
            return os.path.realpath(path)

    @contextlib.contextmanager
    def _unredirected(self) -> Iterator[None]:
        was_busy, self._thread.is_busy = getattr(self._thread, "is_busy", False), True
        try:
            yield
        finally:
            self._thread.is_busy = was_busy

    def _scan(self, scandir: Callable[[Any], Any], path: Any = None) -> Any:
        folder = self._opened.get(path, "") if isinstance(path, int) else path or "."
        if getattr(self._thread, "is_busy", False) or not folder:
            return scandir(path)
        return _Listing(_Entry(folder, name) for name in os.listdir(folder))


def _use_of_mode(mode: Any) -> str:
    if isinstance(mode, int):
        return "overwrite" if mode & os.O_TRUNC else "change" if mode & WRITING else "read"
    return "overwrite" if "w" in mode else "change" if set("ax+") & set(mode) else "read"


class Unbound:
    """Like the builtin that it stands for, it does not become a method in a class."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        functools.update_wrapper(self, function)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)


class _Entry:
    """An `os.DirEntry` that does not take the copy's links for the user's."""

    def __init__(self, folder: Any, name: Any) -> None:
        self.name, self.path = name, os.path.join(folder, name)

    def __fspath__(self) -> Any:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path, follow_symlinks=follow_symlinks)

    def inode(self) -> int:
        return os.lstat(self.path).st_ino

    def is_symlink(self) -> bool:
        return os.path.islink(self.path)

    def is_junction(self) -> bool:
        return False

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self.path) and (follow_symlinks or not self.is_symlink())

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isfile(self.path) and (follow_symlinks or not self.is_symlink())


class _Listing(contextlib.AbstractContextManager):  # type: ignore[type-arg]
    def __init__(self, entries: Iterator[_Entry]) -> None:
        self._entries = entries

    def __iter__(self) -> _Listing:
        return self

    def __next__(self) -> _Entry:
        return next(self._entries)

    def close(self, *_: object) -> None:
        self._entries = iter(())

    __exit__ = close
