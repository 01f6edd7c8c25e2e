"""Leads every path that a Python program uses into the throwaway copy."""

from __future__ import annotations

import builtins
import contextlib
import functools
import io
import os
import pkgutil
import posix
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .mirror import Mirror, is_within

# What a call does to each parameter that is a path. `-` is any other; `by-mode` looks at the next.
# `peek` reads a link and not its target; a `database` has more files that begin with its name.
# To `vacate` is to `replace`, where it matters whether the name is an empty folder.
_OS = {
    "stat access listdir statvfs getxattr listxattr": "path:read",
    "lstat readlink": "path:peek",
    "mkdir mkfifo lchown": "path:replace",
    "chdir chmod chown truncate utime setxattr removexattr": "path:change",
    "rmdir remove unlink": "path:vacate",
    "rename replace": "src:replace dst:vacate",
    "link": "src:change dst:replace",
    "symlink": "src:point dst:replace",
    "open": "path:by-mode flags:-",
}
# Libraries that open files in compiled code: the module, the function, and its parameters.
_COMPILED = {
    "importlib._bootstrap_external": {"FileLoader.get_data": "self:- path:read"},
    "io": {"open_code": "path:read"},
    "sqlite3.dbapi2": {"connect": "database:database"},
    "dbm.gnu": {"open": "filename:database"},
    "dbm.ndbm": {"open": "filename:database"},
    "subprocess": {"Popen._execute_child": "self:- a:- b:- c:- d:- e:- cwd:change"},
    "torch.serialization": {"save": "obj:- f:overwrite", "load": "f:read"},
    "torch.jit._serialization": {"load": "f:read"},
    "torch": {
        "_C.ScriptModule.save": "self:- filename:overwrite",
        "_C.ScriptFunction.save": "self:- filename:overwrite",
        "_C._distributed_c10d.FileStore.__init__": "self:- file_name:change",
        "autograd.profiler.profile.export_chrome_trace": "self:- path:overwrite",
    },
    "safetensors": {"safe_open": "filename:read"},
    "safetensors.torch": {"save_file": "tensors:- filename:overwrite"},
    "h5py._hl.files": {"make_fid": "name:by-mode mode:-"},
    "cv2": {"imwrite": "filename:overwrite", "imread": "filename:read"},
}
WRITING = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC


class Redirects:
    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror
        self._opened: dict[int, str] = {}  # by descriptor, for calls with `dir_fd`

    def install(self) -> None:
        for names, parameters in _OS.items():
            for name in filter(vars(os).__contains__, names.split()):
                substitute(os, name, self._wrap(getattr(os, name), parameters))
        substitute(os, "scandir", self._scan)
        substitute(io, "open", self._wrap(io.open, "file:by-mode mode:-"))
        vars(builtins)["open"] = io.open
        sys.path_hooks.insert(0, self._finder)

    def imported(self, module: str) -> None:
        for dotted, parameters in _COMPILED.get(module, {}).items():
            *owners, name = dotted.split(".")
            with contextlib.suppress(AttributeError):  # another version of the library
                owner = functools.reduce(getattr, owners, sys.modules[module])
                setattr(owner, name, self._wrap(getattr(owner, name), parameters))

    def _wrap(self, function: Callable[..., Any], parameters: str) -> Callable[..., Any]:
        uses = [parameter.split(":") for parameter in parameters.split()]

        @functools.wraps(function)
        def redirected(*args: Any, **kwargs: Any) -> Any:
            given = {**kwargs, **{name: args[i] for i, (name, _) in enumerate(uses[: len(args)])}}
            listed, path = list(args), ""
            for index, (name, use) in enumerate(uses):
                if use == "-" or not isinstance(given.get(name), (str, bytes, os.PathLike)):
                    continue
                if use == "by-mode":
                    use = _use_of_mode(given.get(uses[index + 1][0], "r"))
                base = kwargs.get(f"{name}_dir_fd", kwargs.get("dir_fd"))
                path = os.path.join(self._opened.get(base or -1, ""), os.fsdecode(given[name]))
                place = self._place(path, use, kwargs.get("follow_symlinks", True))
                if place != os.fsdecode(given[name]):
                    value = os.fsencode(place) if isinstance(given[name], bytes) else place
                    if index < len(args):
                        listed[index] = value
                    else:
                        kwargs[name] = value
            result = function(*listed, **kwargs)
            if function is posix.open:
                self._opened[result] = absolute(path)
            return result

        return redirected

    def _place(self, path: str, use: str, follow: bool = True) -> str:
        """The path itself, where that already leads to the right place."""
        mirror = self._mirror
        if use == "point" or not path:
            return mirror.link_target(path)
        whole = absolute(path)
        if use in ("read", "peek"):
            place, content = mirror.to_read(whole, follow := follow and use == "read")
            return path if follow and place == whole else content
        if use == "database":
            for companion in ("-wal", "-shm", "-journal", ".db", ".dir", ".pag"):
                mirror.to_change(whole + companion)
        if use == "replace" or (use == "vacate" and not os.path.isdir(path)):
            parent, name = os.path.split(whole)
            place = os.path.join(mirror.to_change(parent), name)
        else:
            place = mirror.to_change(whole, follow and use != "vacate", use != "overwrite")
        return path if place == whole else place

    def _finder(self, folder: str) -> Any:
        """Imports from a folder that only the run has."""
        if posix.access(folder, os.F_OK) or not os.path.isdir(folder):
            raise ImportError
        return pkgutil.get_importer(self._place(folder, "read"))

    def _scan(self, path: Any = None) -> Any:
        folder = self._opened.get(path, "") if isinstance(path, int) else path or "."
        whole = absolute(os.fsdecode(folder))
        place, content = self._mirror.locate(whole)
        if not folder or (whole in (place, content) and not is_within(content, self._mirror.root)):
            return posix.scandir(path)  # it is untouched, and a dataset is listed at full speed
        return _Listing(functools.partial(_Entry, folder), os.listdir(folder))


def absolute(path: str) -> str:
    """It keeps `..`, which after a link is not the folder before."""
    whole = path if os.path.isabs(path) else f"{posix.getcwd()}/{path}"
    return whole if ".." in whole.split("/") else os.path.normpath(whole)


def _use_of_mode(mode: Any) -> str:
    if isinstance(mode, int):
        if mode & os.O_EXCL and mode & os.O_CREAT:
            return "replace"
        return "overwrite" if mode & os.O_TRUNC else "change" if mode & WRITING else "read"
    return "overwrite" if "w" in mode else "change" if set("ax+") & set(mode) else "read"


def substitute(module: ModuleType, name: str, function: Callable[..., Any]) -> None:
    """Puts the function in the place of a builtin one."""
    plain, stand_in = getattr(module, name), _Builtin(function)
    vars(functools.update_wrapper(stand_in, plain))["__module__"] = module.__name__
    setattr(module, name, stand_in)
    for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        able.update([stand_in] if plain in able else [])
    # Before Python 3.11 pathlib keeps its own, and an editable install imports it ahead of us.
    accessor = getattr(sys.modules.get("pathlib"), "_NormalAccessor", None)
    if getattr(accessor, name, None) is plain:
        setattr(accessor, name, stand_in)


class _Builtin(functools.partial):  # type: ignore[type-arg]
    """Like a builtin function, it does not become a method in a class, and is pickled by name."""

    def __get__(self, *_: object) -> _Builtin:
        return self

    def __reduce__(self) -> Any:
        return vars(self)["__name__"]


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


class _Listing(map, contextlib.AbstractContextManager):  # type: ignore[type-arg]
    def close(self, *_: object) -> None:
        """It holds nothing open."""

    __exit__ = close
