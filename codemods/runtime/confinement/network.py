"""Refuses Python's connections to other hosts, in words that say how to allow them."""

from __future__ import annotations

import contextlib
import errno
import functools
import ipaddress
import os
import socket
from collections.abc import Callable
from typing import Any

from .redirects import substitute
from .variables import refusal

_INTERNET = (socket.AF_INET, socket.AF_INET6)


def forbid_network(folder: str, is_guarded: bool) -> None:
    """Unless the system guards it, the loopback is shared with servers that are not the run's."""
    bind = socket.socket.bind

    def message(place: str) -> str:
        return refusal(folder, f"a connection to {place}; --allow-network allows it")

    def is_local(host: Any) -> bool:
        name = os.fsdecode(host or "localhost").lower()
        with contextlib.suppress(ValueError, OSError):
            family = socket.AF_INET6 if ipaddress.ip_address(name).version == 6 else socket.AF_INET
            with socket.socket(family) as handle:
                bind(handle, (name, 0))  # only this machine's addresses can be bound
            return True
        own = socket.gethostname().lower().partition(".")[0]
        return name.partition(".")[0] in ("localhost", own)

    def port_file(port: int) -> str:
        return os.path.join(folder, f"{port}.port")

    def ask(look_up: Callable[..., Any], host: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_local(host):
            raise socket.gaierror(socket.EAI_NONAME, message(os.fsdecode(host)))
        return look_up(host, *args, **kwargs)

    def noted(handle: socket.socket, address: Any) -> None:
        bind(handle, address)
        if handle.family in _INTERNET:
            open(port_file(handle.getsockname()[1]), "w").close()

    def checked(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(handle: socket.socket, *args: Any) -> Any:
            if handle.family not in _INTERNET or not (args and isinstance(args[-1], tuple)):
                return method(handle, *args)
            host, port = args[-1][:2]
            if not is_local(host):
                raise OSError(errno.ENETUNREACH, message(f"{host}:{port}"))
            if is_guarded or os.path.exists(port_file(port)):
                with contextlib.suppress(ConnectionRefusedError):
                    return method(handle, *args)
            if method.__name__ == "connect_ex":
                return errno.ECONNREFUSED
            raise ConnectionRefusedError(errno.ECONNREFUSED, message(f"{host}:{port}"))

        return call

    for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex"):
        substitute(socket, name, functools.partial(ask, getattr(socket, name)))
    socket.socket.bind = noted  # type: ignore[method-assign, assignment]
    for name in ("connect", "connect_ex", "sendto"):
        setattr(socket.socket, name, checked(getattr(socket.socket, name)))
