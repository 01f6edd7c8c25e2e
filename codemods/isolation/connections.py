"""Keeps a run off the network without a namespace: seccomp asks the warden about each address."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import ipaddress
import os
import socket
import struct
from typing import NamedTuple

import psutil

from .kernel import give_up_privileges, libc


class _Numbers(NamedTuple):
    architecture: int
    seccomp: int
    connect: int
    sendto: int


_MACHINES = {
    "x86_64": _Numbers(0xC000003E, 317, 42, 44),
    "aarch64": _Numbers(0xC00000B7, 277, 203, 206),
}
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_CALL_AT, _ARCHITECTURE_AT, _SIXTH_ARGUMENT_AT = 0, 4, 56
_ASK, _ALLOW = 0x7FC00000, 0x7FFF0000
_SET_FILTER, _NEW_LISTENER = 1, 8
_RECEIVE, _SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_QUESTION = struct.Struct("QIIiIQ6Q")


def submit_connections(to_warden: socket.socket) -> None:
    """This process and its descendants now wait for `answer` before they use an address."""
    numbers = _MACHINES[os.uname().machine]
    program = [  # an operation, how far to jump if so and if not, and an operand
        (_LOAD, 0, 0, _ARCHITECTURE_AT),
        (_JUMP_IF_EQUAL, 0, 6, numbers.architecture),
        (_LOAD, 0, 0, _CALL_AT),
        (_JUMP_IF_EQUAL, 3, 0, numbers.connect),
        (_JUMP_IF_EQUAL, 0, 3, numbers.sendto),
        (_LOAD, 0, 0, _SIXTH_ARGUMENT_AT),
        (_JUMP_IF_EQUAL, 1, 0, 0),
        (_RETURN, 0, 0, _ASK),
        (_RETURN, 0, 0, _ALLOW),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
    give_up_privileges()
    described = struct.pack("HP", len(program), ctypes.addressof(code))
    listener = libc("syscall", numbers.seccomp, _SET_FILTER, _NEW_LISTENER, described)
    socket.send_fds(to_warden, [b"."], [listener])


def answer(listener: int) -> None:
    """Answers one waiting call. Only a port that the run itself has opened may be reached."""
    with contextlib.suppress(FileNotFoundError):  # the caller has been interrupted
        question = fcntl.ioctl(listener, _RECEIVE, bytes(_QUESTION.size))
        ticket, thread, _, call, _, _, *arguments = _QUESTION.unpack(question)
        is_connect = call == _MACHINES[os.uname().machine].connect
        try:
            with open(f"/proc/{thread}/mem", "rb", buffering=0) as memory:
                address = os.pread(memory.fileno(), 24, arguments[1 if is_connect else 4])
            error = objection(address.ljust(24, b"\0"))
        except OSError:
            error = errno.ENETUNREACH
        fcntl.ioctl(
            listener, _SEND, struct.pack("QqiI", ticket, 0, -error, _CONTINUE * (not error))
        )


def objection(address: bytes) -> int:
    """The number of the error that a call to this `sockaddr` gets, or 0."""
    (family,), port = struct.unpack_from("H", address), int.from_bytes(address[2:4])
    if family not in (socket.AF_INET, socket.AF_INET6):
        return 0
    host = ipaddress.ip_address(address[4:8] if family == socket.AF_INET else address[8:24])
    host = getattr(host, "ipv4_mapped", None) or host
    own = {one.address.partition("%")[0] for card in psutil.net_if_addrs().values() for one in card}
    if not (host.is_loopback or host.is_unspecified or str(host) in own):
        return errno.ENETUNREACH
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if any(one.laddr and one.laddr.port == port for one in process.net_connections()):
                return 0
    return errno.ECONNREFUSED
