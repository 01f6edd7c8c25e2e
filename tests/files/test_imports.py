import os

import pytest
from gradmend.files.project import Project
from saved_forms import write_tree


@pytest.fixture
def resolve(tmp_path):
    def resolve(files, module, importer, entry=None, level=0, root=""):
        write_tree(tmp_path, files.split() if isinstance(files, str) else files)
        importer, entry = str(tmp_path / importer), str(tmp_path / (entry or importer))
        found = Project([str(tmp_path / root)]).resolve(module, importer, entry, level)
        return found and os.path.relpath(found, tmp_path)

    return resolve


@pytest.mark.parametrize(
    ("files", "module", "importer", "entry", "expected"),
    [
        ("a/utils.py b/utils.py utils.py", "utils", "a/train.py", None, "a/utils.py"),
        ("b/utils.py", "utils", "a/train.py", None, None),
        ("utils.py", "utils", "a/deep/train.py", None, "utils.py"),
        ("a/utils.py lib/utils.py", "utils", "lib/net.py", "a/train.py", "a/utils.py"),
        ("lib/utils.py", "utils", "lib/net.py", "train.py", "lib/utils.py"),
        ("src/p/__init__.py src/p/m.py", "p.m", "scripts/train.py", None, "src/p/m.py"),
        ("m/__init__.py m.py", "m", "train.py", None, "m/__init__.py"),
        ("models/gan.py", "models.gan", "train.py", None, "models/gan.py"),
        ("models/gan/net.py", "models", "train.py", None, "models"),
        ("a/models/x.py models.py", "models", "a/train.py", None, "models.py"),
        ("a/m/__init__.py m/__init__.py m/x.py", "m.x", "a/train.py", None, None),
        ("datasets/mnist/train.gz", "datasets", "train.py", None, None),
        ("wandb/run-1/files/train.py", "wandb", "train.py", None, None),
        ("wandb.py", "wandb", "wandb.py", None, None),
        ("Models.py", "models", "train.py", None, None),
        ("random.py", "random", "train.py", None, None),
        ("torch/__init__.py", "torch", "train.py", None, None),
        ("p/__init__.py p/timm.py", "timm", "p/net.py", "train.py", None),
        ("p/__init__.py p/utils.py utils.py", "utils", "p/net.py", None, "utils.py"),
        ("p/__init__.py p/utils.py", "utils", "p/train.py", None, "p/utils.py"),
        ("utils.py a/pyproject.toml", "utils", "a/train.py", None, None),
        ("a/.git a/__init__.py a/u.py u.py", "u", "a/train.py", None, "a/u.py"),
        ("a/.git a/__init__.py a/u.py", "a.u", "a/train.py", None, "a/u.py"),
        ("site-packages/p/__init__.py site-packages/q.py", "q", "site-packages/p/m.py", None, None),
    ],
)
def test_absolute_imports(resolve, files, module, importer, entry, expected):
    assert resolve(files, module, importer, entry) == expected


@pytest.mark.parametrize(
    ("module", "level", "expected"),
    [
        ("", 1, "p/q/__init__.py"),
        ("types", 1, "p/q/types.py"),
        ("base", 2, "p/base.py"),
        ("", 2, "p"),
        ("base", 1, None),
        ("base", 99, None),
    ],
)
def test_relative_imports(resolve, module, level, expected):
    files = "p/base.py p/q/__init__.py p/q/types.py"
    assert resolve(files, module, "p/q/net.py", level=level) == expected


def test_a_module_of_a_package_does_not_import_its_neighbour_by_a_bare_name(resolve):
    files = {"p/__init__.py": "", "p/timm.py": "", "p/net.py": "import timm\nfrom . import x\n"}
    assert resolve(files, "timm", "p/net.py") is None


def test_a_copy_of_a_known_framework_is_not_followed_but_a_folder_of_that_name_is(resolve):
    own = "lightning/__init__.py"
    assert resolve({own: ""}, "lightning", "train.py") == own
    assert resolve({own: "__version__ = '2.5'\n"}, "lightning", "train.py") is None


def test_the_search_ends_at_the_given_folder_unless_a_project_holds_it(resolve):
    assert resolve("utils.py a/x.py", "utils", "a/train.py", root="a") is None
    assert resolve("setup.py", "utils", "a/train.py", root="a") == "utils.py"
