"""Imports run one way, and `check` pays for no torch."""

import ast
import sys
from importlib.util import resolve_name

import pytest
from harness import ROOT, run_gradmend
from programs import LEAKY

PACKAGE = ROOT / "codemods"
# Each part, and the others that it may import. Any may import `core` and `torchspec`.
MAY_IMPORT = {
    "core": set(),
    "torchspec": set(),
    "files": set(),
    "autograd": set(),
    "detect": {"autograd"},
    "static": {"autograd", "detect", "files"},
    "live": {"autograd", "detect", "runtime"},
    "rewrites": {"files"},
    "rules": {"files"},
    "repairs": {"rewrites", "rules", "files"},
    "isolation": {"runtime"},
    "verify": {"isolation", "autograd", "detect", "files", "live", "runtime"},
    "report": {"files"},
    "engine": {"files", "repairs", "rules", "static", "verify"},
}


def imports_of(part):
    """Each absolute name that the part imports, with one file that does."""
    found = {}
    for path in (PACKAGE / part).rglob("*.py"):
        package = ".".join(["gradmend", *path.parent.relative_to(PACKAGE).parts])
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                found |= {alias.name: path for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                found |= {f"{module}.{alias.name}": path for alias in node.names}
    assert (PACKAGE / part).is_dir(), f"there is no {part}/"
    return found


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_a_part_imports_only_those_below_it(part):
    allowed = {part, "core", "torchspec", "__version__", *MAY_IMPORT[part]}
    own = {name: path for name, path in imports_of(part).items() if name.startswith("gradmend.")}
    assert {name: path for name, path in own.items() if name.split(".")[1] not in allowed} == {}


def test_the_runtime_needs_only_the_standard_library_and_torch():
    """It runs in the user's environment, which need not have gradmend."""
    shipped = ("gradmend.runtime.", "gradmend.torchspec.")
    allowed = (*(f"{name}." for name in sys.stdlib_module_names), "torch.", *shipped)
    imports = imports_of("runtime") | imports_of("torchspec")
    assert {
        name: path for name, path in imports.items() if not f"{name}.".startswith(allowed)
    } == {}


def modules_loaded_by_check(folder, program):
    (folder / "train.py").write_text(program)
    command = [sys.executable, "-X", "importtime", "-m", "gradmend"]
    ran = run_gradmend("check", cwd=folder, command=command)
    lines = (line for line in ran.err.splitlines() if line.startswith("import time:"))
    return ran.code, {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}


def test_check_imports_no_torch(tmp_path):
    code, loaded = modules_loaded_by_check(tmp_path, LEAKY)
    assert code == 1 and "gradmend" in loaded
    assert "torch" not in loaded


def test_check_of_a_clean_file_imports_no_libcst_either(tmp_path):
    code, loaded = modules_loaded_by_check(tmp_path, LEAKY.replace("+= loss", "+= loss.item()"))
    assert code == 0 and "gradmend" in loaded
    assert not loaded & {"torch", "libcst"}
