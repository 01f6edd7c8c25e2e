"""Sets up, in one Python process of a run, what its protection needs there."""

from __future__ import annotations

import errno
import functools
import os
import shutil
import sys
from collections.abc import Callable
from typing import Any

from ..probe.records import ORDERS
from .audit import forbid_unseen_writes
from .mirror import Mirror
from .redirects import Redirects, substitute
from .variables import COPY, NETWORK, PROTECTION

_DATASET_BYTES = 64 << 20


class Confinement:
    def __init__(self, folder: str) -> None:
        self._folder, self._mirror = folder, Mirror(folder)
        self._redirects = Redirects(self._mirror) if COPY in os.environ else None
        if self._redirects:
            self._redirects.install()
            if os.environ.get(PROTECTION) == "audit-hook":
                forbid_unseen_writes(folder, self._mirror)
        else:
            for name in ("rename", "replace"):
                substitute(os, name, functools.partial(_move, getattr(os, name)))

    def real_path(self, path: str) -> str:
        """The file's path outside the run, with no link in it."""
        return self._mirror.original(os.path.realpath(path))

    def imported(self, module: str) -> None:
        if self._redirects:
            self._redirects.imported(module)
        if module == "socket" and NETWORK in os.environ:
            from .network import forbid_network

            forbid_network(self._folder, os.environ[NETWORK] == "guarded")
        elif module == "numpy":
            _map_datasets_privately(sys.modules["numpy"].memmap, self._folder)


def _move(rename: Callable[..., None], src: Any, dst: Any, **options: Any) -> None:
    """An overlay that root did not mount cannot rename a folder from before the run."""
    try:
        rename(src, dst, **options)
    except OSError as error:
        if error.errno != errno.EXDEV or any(options.values()) or not os.path.isdir(src):
            raise
        if os.path.isdir(dst):
            os.rmdir(dst)
        shutil.copytree(src, dst, symlinks=True)
        shutil.rmtree(src)


def _map_datasets_privately(memmap: Any, folder: str) -> None:
    """`numpy.memmap` opens a file for writing unless told otherwise, and that would copy it."""
    make, started = memmap.__new__, os.path.getmtime(os.path.join(folder, ORDERS))

    @functools.wraps(make)
    def private(
        kind: Any, filename: Any, dtype: Any = "u1", mode: str = "r+", *args: Any, **kwargs: Any
    ) -> Any:
        if mode == "r+" and isinstance(filename, (str, os.PathLike)) and os.path.isfile(filename):
            facts = os.stat(filename)
            mode = "c" if facts.st_size > _DATASET_BYTES and facts.st_mtime < started else mode
        return make(kind, filename, dtype, mode, *args, **kwargs)

    memmap.__new__ = private
