"""Telling the user's own code, whose variables travel to the workers, from that of libraries."""

import functools
import json
import site
import sys
import sysconfig
from importlib import metadata
from pathlib import Path
from types import ModuleType

#: What the launched script is called on the origin, and where a worker has imported it.
SCRIPT_NAMES = ("__main__", "SCOOP_WORKER")
_ALWAYS_LIBRARIES = sys.stdlib_module_names | {"deap_neat", "deap", "numba", "numpy", "scoop"}
_INNER_FUNCTIONS = ("__func__", "fget", "__wrapped__")  # of a method, a property and a wrapper
_MOST_DECORATORS = 16
_NOT_FOUND = object()


def is_script(module_name: object) -> bool:
    """Whether a `__module__` is the script's, or another that a worker could not import."""
    if module_name in SCRIPT_NAMES:
        return True
    return isinstance(module_name, str) and module_name not in sys.modules


def is_users(module_name: object) -> bool:
    """Whether a `__module__` is the script's, or that of a module which the user wrote."""
    if is_script(module_name):
        return True
    return isinstance(module_name, str) and is_users_module(sys.modules[module_name])


def is_users_module(module: ModuleType | None) -> bool:
    """Whether a module lies outside the installed packages, or was installed from a folder."""
    if not isinstance(module, ModuleType):
        return False
    attributes = vars(module)
    location = attributes.get("__file__") or next(iter(attributes.get("__path__", ())), None)
    return location is not None and _is_users_location(module.__name__, location)


def is_importable(definition: object) -> bool:
    """Whether a worker finds this function or class under its name, outside the script."""
    return _under_name_of(definition) is definition


def import_path(definition: object) -> str | None:
    """The attributes, with dots between, that lead to a definition from its module, also through
    decorators. None if a worker cannot find it so."""
    path = getattr(definition, "__qualname__", "")
    found = _under_name_of(definition)
    for _ in range(_MOST_DECORATORS):
        if found is definition:
            return path
        step = next((name for name in _INNER_FUNCTIONS if hasattr(found, name)), None)
        if step is None:
            break
        path += f".{step}"
        found = getattr(found, step)
    return None


def _under_name_of(definition: object) -> object:
    module_name = getattr(definition, "__module__", None)
    name = getattr(definition, "__qualname__", None)
    if not isinstance(module_name, str) or not isinstance(name, str) or is_script(module_name):
        return _NOT_FOUND
    found: object = sys.modules[module_name]
    for part in name.split("."):
        found = getattr(found, part, _NOT_FOUND)
    return found


@functools.cache
def _is_users_location(module_name: str, location: str) -> bool:
    package = module_name.partition(".")[0]
    path = Path(location).resolve()
    for folder in _package_folders():
        if path.is_relative_to(folder):
            return package not in _ALWAYS_LIBRARIES and package in _installed_from_folders(folder)
    is_standard = path.is_relative_to(Path(sysconfig.get_path("stdlib")).resolve())
    is_elsewhere_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    is_dependency = package in _ALWAYS_LIBRARIES - sys.stdlib_module_names
    return not (is_standard or is_elsewhere_installed or is_dependency)


@functools.cache
def _package_folders() -> list[Path]:
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    return [Path(folder).resolve() for folder in folders]


@functools.cache
def _installed_from_folders(folder: Path) -> set[str]:
    """The packages that came from `pip install .`. Conda's all look so, and are left out."""
    packages: set[str] = set()
    for record in folder.glob("*.dist-info/direct_url.json"):
        distribution = metadata.PathDistribution(record.parent)
        is_condas = "conda" in (distribution.read_text("INSTALLER") or "")
        if not is_condas and "dir_info" in json.loads(record.read_bytes()):
            packages.update(file.parts[0].removesuffix(".py") for file in distribution.files or ())
    return packages
