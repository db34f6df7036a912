"""The versions that must agree between hosts, since code and data travel as pickles."""

import hashlib
import platform
from importlib import metadata
from pathlib import Path

_PACKAGES = ("cloudpickle", "deap", "llvmlite", "moocore", "numba", "numpy", "pyzmq", "scoop")
#: Compared where both hosts have them, since a script may well use them on the origin alone.
_OPTIONAL_PACKAGES = ("pandas", "scikit-learn", "scipy", "sympy")


def versions() -> dict[str, str]:
    """This interpreter's. That of deap_neat is a checksum, which also tells checkouts apart."""
    source = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source.update(path.read_bytes())
    found = {
        "Python": platform.python_version(),
        "deap_neat": f"with checksum {source.hexdigest()[:8]}",
    }
    for package in _PACKAGES + _OPTIONAL_PACKAGES:
        try:
            found[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            continue
    return found


def differences(these: dict[str, str], wanted: dict[str, str]) -> list[str]:
    """A phrase for each version that is not the wanted one."""
    return [
        f"{name} {version} instead of {wanted[name]}"
        for name, version in these.items()
        if wanted.get(name, version) != version
    ]
