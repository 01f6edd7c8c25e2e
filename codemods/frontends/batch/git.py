"""Git, through its plumbing only: no working tree, index, filter or hook is ever involved."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...core.findings import SetupError

# Even plumbing runs hooks (reference-transaction, post-index-change) and the file monitor.
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "i18n.commitEncoding=UTF-8",
)
# Set inside another repository's hook, these would send our commands there.
_REDIRECTS = {
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_NAMESPACE",
}
_FETCHED = "refs/gradmend/base"
_SHA256_DIGITS = 64
_REGULAR_FILE = "100"  # how the modes 100644 and 100755 start


class Entry(NamedTuple):
    mode: str
    blob: str


def git(*arguments: str, data: bytes = b"", variables: Mapping[str, str] | None = None) -> bytes:
    environment = {name: value for name, value in os.environ.items() if name not in _REDIRECTS}
    environment |= {"GIT_TERMINAL_PROMPT": "0", **(variables or {})}
    command = ["git", *(part for setting in _SETTINGS for part in ("-c", setting)), *arguments]
    try:
        process = subprocess.run(command, input=data, capture_output=True, env=environment)
    except FileNotFoundError:
        raise SetupError("batch needs git, and there is none on PATH") from None
    if process.returncode:
        lines = process.stderr.decode(errors="replace").strip().splitlines()
        cause = next((line for line in lines if line.startswith(("fatal:", "error:"))), None)
        raise SetupError(f"git: {cause or ' '.join(lines) or f'exit {process.returncode}'}")
    return process.stdout


def require_branch_name(name: str) -> None:
    git("--version")
    try:
        git("check-ref-format", f"refs/heads/{name}")
    except SetupError:
        pass
    else:
        if name != "HEAD" and not name.startswith("-"):
            return
    raise SetupError(f"git does not take {name!r} as the name of a branch")


@dataclass(frozen=True)
class Repository:
    git_dir: str
    commit: str

    @classmethod
    def open(cls, folder: str) -> Repository:
        if not os.path.isdir(folder):
            raise SetupError("there is no such folder")
        if git("-C", folder, "rev-parse", "--show-prefix").strip():
            raise SetupError("this folder lies inside a repository; name the repository's top")
        git_dir = os.fsdecode(git("-C", folder, "rev-parse", "--absolute-git-dir").rstrip(b"\n"))
        if (commit := _resolve(git_dir, "HEAD")) is None:
            raise SetupError("the repository has no commit")
        return cls(git_dir, commit)

    @classmethod
    def fetch(cls, url: str, git_dir: str) -> Repository:
        """Brings the newest commit of the default branch into a bare repository."""
        if _resolve(git_dir, _FETCHED) is None:
            _create_like(url, git_dir)
        options = "--quiet", "--depth=1", "--no-tags", "--no-write-fetch-head"
        git("--git-dir", git_dir, "fetch", *options, "--", url, f"+HEAD:{_FETCHED}")
        return cls(git_dir, git("--git-dir", git_dir, "rev-parse", _FETCHED).decode().strip())

    def files(self) -> dict[str, Entry]:
        """The commit's regular files, by path. Links and submodules are left out."""
        entries = {}
        for row in self._git("ls-tree", "-rz", "--full-tree", self.commit).split(b"\0")[:-1]:
            header, _, path = row.partition(b"\t")
            mode, _, blob = header.decode().split()
            if mode.startswith(_REGULAR_FILE):
                entries[os.fsdecode(path)] = Entry(mode, blob)
        return entries

    def contents(self, blobs: list[str]) -> list[bytes | None]:
        """The bytes of each blob, or None where the repository lacks it."""
        stream = self._git("cat-file", "--batch", data="".join(f"{b}\n" for b in blobs).encode())
        found: list[bytes | None] = []
        start = 0
        for _ in blobs:
            end = stream.index(b"\n", start)
            size, start = stream[start:end].split()[-1], end + 1
            if size.isdigit():
                found.append(stream[start : start + int(size)])
                start += int(size) + 1
            else:
                found.append(None)
        return found

    def branch_tip(self, branch: str) -> str | None:
        return _resolve(self.git_dir, f"refs/heads/{branch}")

    def commit_on(self, branch: str, changes: Mapping[str, bytes], message: str) -> str:
        """Makes `branch` with one commit that changes these files, and returns the commit."""
        tree = self._tree_with(changes)
        if tip := self.branch_tip(branch):
            # A run that was interrupted just after it made the branch left exactly this.
            content_and_parents = self._text("rev-parse", f"{tip}^{{tree}}", f"{tip}^@").split()
            if content_and_parents == [tree, self.commit]:
                return tip
            raise SetupError(f"the branch {branch} already exists; choose another name")
        commit = self._text(
            *("commit-tree", tree, "-p", self.commit),
            data=message.encode(errors="backslashreplace"),
            variables=self._missing_identity(),
        )
        self._git("update-ref", f"refs/heads/{branch}", commit, "")  # "": only if it is new
        return commit

    def _tree_with(self, changes: Mapping[str, bytes]) -> str:
        entries, rows = self.files(), []
        for path, data in changes.items():
            blob = self._text("hash-object", "-w", "--no-filters", "--stdin", data=data)
            rows.append(os.fsencode(f"{entries[path].mode} {blob}\t{path}\0"))
        with tempfile.TemporaryDirectory() as scratch:
            index = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
            self._git("read-tree", self.commit, variables=index)
            self._git("update-index", "-z", "--index-info", data=b"".join(rows), variables=index)
            return self._text("write-tree", "--missing-ok", variables=index)

    def _missing_identity(self) -> dict[str, str]:
        """A name to commit under where git has none, as on a fresh CI machine."""
        variables: dict[str, str] = {}
        for role in ("GIT_AUTHOR", "GIT_COMMITTER"):
            try:
                self._git("var", f"{role}_IDENT")
            except SetupError:
                variables |= {f"{role}_NAME": "gradmend", f"{role}_EMAIL": "gradmend@localhost"}
        return variables

    def _git(self, *arguments: str, **options: Any) -> bytes:
        return git("--git-dir", self.git_dir, *arguments, **options)

    def _text(self, *arguments: str, **options: Any) -> str:
        return self._git(*arguments, **options).decode().strip()


def _create_like(url: str, git_dir: str) -> None:
    """An empty bare repository with the remote's kind of hash, as a fetch needs."""
    # With no repository named, git would heed the settings of the one around the current folder.
    head = git("--git-dir", os.devnull, "ls-remote", "--", url, "HEAD").partition(b"\t")[0]
    if not head:
        raise SetupError("the repository has no commit")
    shutil.rmtree(git_dir, ignore_errors=True)  # what a failed fetch left
    algorithm = "sha256" if len(head) == _SHA256_DIGITS else "sha1"
    git("init", "--quiet", "--bare", "--template=", f"--object-format={algorithm}", git_dir)


def _resolve(git_dir: str, name: str) -> str | None:
    try:
        answer = git("--git-dir", git_dir, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")
    except SetupError:
        return None
    return answer.decode().strip()
