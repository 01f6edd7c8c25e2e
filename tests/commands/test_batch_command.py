import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
from gradmend.frontends.batch.targets import gather
from harness import (
    COMMAND,
    PATIENCE,
    ROOT,
    Terminal,
    environment,
    git,
    make_repository,
    write_files,
)
from programs import LEAKY, MENDED, notebook


@pytest.fixture
def batch(gradmend):
    def run(*arguments, **options):
        ran = gradmend("batch", "--no-verify", "--format=json", *arguments, **options)
        return ran.code, ran.json["repositories"]

    return run


@pytest.fixture
def leaky(tmp_path):
    return make_repository(tmp_path / "leaky", {"src/train.py": LEAKY, "notes.txt": "notes"})


def test_each_gets_a_patch_and_a_failure_stops_no_other(gradmend, tmp_path, leaky):
    make_repository(tmp_path / "clean", {"train.py": MENDED})
    make_repository(tmp_path / "books", {"a.ipynb": notebook(LEAKY), "old.py": LEAKY + "def f(:"})
    write_files(tmp_path, {"lists/all.txt": "# ours\n../clean\n\n../books\n../leaky\n"})
    ran = gradmend("batch", "gone", "leaky", "leaky/src", "--from", "lists/all.txt", "--no-verify")
    assert ran.code == 2
    assert [line.split()[:2] for line in ran.out.splitlines()[2:]] == [
        ["gone", "failed"],
        ["leaky", "repaired"],
        ["leaky/src", "failed"],
        ["../clean", "clean"],
        ["../books", "repaired"],
    ]
    assert "error: gone: there is no such folder" in ran.err
    assert "error: ../books: old.py:14: " in ran.err
    entries = json.loads((tmp_path / "gradmend-batch/summary.json").read_text())["repositories"]
    assert entries[3]["patch"] is None
    git("apply", entries[1]["patch"], cwd=leaky)
    git("apply", entries[4]["patch"], cwd=tmp_path / "books")
    assert (leaky / "src/train.py").read_text() == MENDED
    assert (tmp_path / "books/a.ipynb").read_text() == notebook(MENDED)


def test_a_branch_leaves_tree_index_and_hooks_alone(gradmend, tmp_path, leaky):
    (leaky / "src/train.py").chmod(0o755)
    git("commit", "-qam", "Make it executable", cwd=leaky)
    write_files(leaky, {"notes.txt": "staged"})
    git("add", "notes.txt", cwd=leaky)
    write_files(leaky, {"src/train.py": "work in progress"})
    for name in ("pre-commit", "post-commit", "reference-transaction", "post-index-change"):
        hook = (
            write_files(leaky / ".git/hooks", {name: f"#!/bin/sh\ntouch {tmp_path}/ran\n"}) / name
        )
        hook.chmod(0o755)
    index, head = (leaky / ".git/index").read_bytes(), git("rev-parse", "HEAD", cwd=leaky)

    assert gradmend("batch", "leaky", "--branch", "mend").code == 0

    assert not (tmp_path / "ran").exists()
    assert (leaky / ".git/index").read_bytes() == index
    assert (leaky / "src/train.py").read_text() == "work in progress"
    assert git("rev-parse", "HEAD", "mend^", cwd=leaky) == head * 2
    assert git("show", "mend:src/train.py", cwd=leaky) == MENDED
    [change] = git("diff", "--raw", "main", "mend", cwd=leaky).splitlines()
    assert change.startswith(":100755 100755 ")
    message = git("log", "-1", "--format=%B", "mend", cwd=leaky)
    assert message.startswith("Repair 1 autograd graph bug\n\nsrc/train.py:12: loss-total\n")
    assert "Repair: " in message and "Verified by rehearsal under torch" in message


def test_someone_elses_branch_is_not_moved(batch, leaky):
    git("branch", "mend", cwd=leaky)
    code, [entry] = batch("leaky", "--branch", "mend")
    assert code == 2 and "already exists" in entry["error"]
    assert git("rev-parse", "mend", cwd=leaky) == git("rev-parse", "main", cwd=leaky)


def test_a_url_needs_trust_and_is_never_pushed_to(gradmend, batch, tmp_path, leaky):
    refused = gradmend("batch", leaky.as_uri())
    assert refused.code == 2 and "--trust" in refused.err
    assert not (tmp_path / "gradmend-batch").exists()
    code, [entry] = batch(leaky.as_uri(), "--branch", "mend")
    assert code == 0
    assert git("--git-dir", entry["git_dir"], "show", "mend:src/train.py", cwd=tmp_path) == MENDED
    assert git("branch", "--format=%(refname:short)", cwd=leaky) == "main\n"


@pytest.mark.parametrize(("theirs", "ours"), [("sha256", "sha1"), ("sha1", "sha256")])
def test_a_url_may_use_either_hash(batch, tmp_path, theirs, ours):
    git("init", "--quiet", f"--object-format={theirs}", "remote", cwd=tmp_path)
    url = make_repository(tmp_path / "remote", {"train.py": LEAKY}).as_uri()
    clone = f"gradmend-batch/clones/{gather([url], [])[0].key}.git"  # left by a fetch that failed
    git("init", "--quiet", "--bare", f"--object-format={ours}", clone, cwd=tmp_path)
    for resumed in (False, True):
        code, [entry] = batch(url, "--branch", "mend")
        assert (code, entry["resumed"]) == (0, resumed)
    assert git("--git-dir", clone, "show", "mend:train.py", cwd=tmp_path) == MENDED


def test_a_token_in_a_url_is_in_no_name():
    [target] = gather(["https://user:s3cret@example.com/team/model.git"], [])
    assert target.name == "https://example.com/team/model.git"
    assert target.is_url and target.key.startswith("team-model-")


def test_a_result_is_kept_only_while_it_holds(batch, tmp_path, leaky):
    def resumed(*flags):
        _, [entry] = batch("leaky", *flags)
        return entry["resumed"]

    assert not resumed() and resumed()
    git("commit", "--allow-empty", "-qm", "More", cwd=leaky)
    assert not resumed()
    assert not resumed("--ignore", "loss-total")
    assert not list(tmp_path.glob("gradmend-batch/*.patch"))
    assert not resumed("--ignore", "loss-total", "--restart")


def test_state_that_is_damaged_or_newer(batch, tmp_path, leaky):
    batch("leaky", "--branch", "mend")
    [state] = tmp_path.glob("gradmend-batch/state/*.json")
    state.write_text('{"format": 1, "rec')
    code, [entry] = batch("leaky", "--branch", "mend")
    assert (code, entry["resumed"], entry["branch"]) == (0, False, "mend")
    state.write_text('{"format": 99}')
    code, [entry] = batch("leaky")
    assert code == 2 and "newer gradmend" in entry["error"]


def git_that_acts_on(word, action, folder):
    """A PATH whose git first does `action` when its arguments hold `word`."""
    script = f'#!/bin/sh\ncase "$*" in *{word}*) {action};; esac\nexec {shutil.which("git")} "$@"\n'
    (write_files(folder, {"git": script}) / "git").chmod(0o755)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


def test_an_interrupted_batch_resumes(batch, tmp_path, leaky):
    make_repository(tmp_path / "second-one", {"train.py": LEAKY})
    (scratch := tmp_path / "scratch").mkdir()
    path = git_that_acts_on("second-one", "kill -INT 0", tmp_path / "bin")  # as Ctrl-C does
    interrupted = subprocess.run(
        [*COMMAND, "batch", "leaky", "second-one", "--no-verify", "--jobs=1"],
        cwd=tmp_path,
        env=environment(PATH=path, TMPDIR=str(scratch)),
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        capture_output=True,
        timeout=PATIENCE,
    )
    assert (interrupted.returncode, interrupted.stderr.strip()) == (130, b"gradmend: interrupted")
    assert not list(scratch.iterdir())
    code, entries = batch("leaky", "second-one")
    assert (code, [entry["resumed"] for entry in entries]) == (1, [True, False])


def test_a_killed_worker_fails_only_its_repository(batch, tmp_path, leaky):
    make_repository(tmp_path / "doomed-one", {"train.py": LEAKY})
    path = git_that_acts_on("doomed-one", "kill -KILL $PPID", tmp_path / "bin")
    code, [doomed, other] = batch("doomed-one", "leaky", PATH=path)
    assert (code, other["status"]) == (2, "repaired") and "signal 9" in doomed["error"]


def test_one_page_covers_the_batch_also_from_a_checkout(gradmend, leaky):
    launcher = [sys.executable, ROOT / "cli.py"]
    ran = gradmend("batch", "leaky", "gone", "--no-verify", "--format=html", command=launcher)
    assert "<h2>leaky</h2>" in ran.out and "src/train.py:12" in ran.out
    assert "there is no such folder" in ran.out
    assert "Repositories" not in ran.err  # the progress bar's label


def test_a_terminal_sees_progress(tmp_path, leaky):
    terminal = Terminal("batch", "leaky", "--no-verify", cwd=tmp_path)
    assert terminal.finish() == 1
    assert "Repositories" in terminal.text and "0/1" in terminal.text
