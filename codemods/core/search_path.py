"""Which folders of a module search path gradmend's own processes may import from."""

import os


def holds_installed_packages(folder: str) -> bool:
    """False for a project's own code, which is read and never imported."""
    try:
        names = os.listdir(folder)
    except OSError:
        return False
    is_installed = folder.endswith("-packages") or any(n.endswith(".dist-info") for n in names)
    return is_installed or os.path.isfile(os.path.join(folder, "torch", "version.py"))
