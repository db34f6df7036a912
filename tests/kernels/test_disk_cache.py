"""Whatever befalls the cache's files, a kernel gives the right result."""

import errno
from pathlib import Path

import numba
import pytest

from deap_neat.kernels import disk_cache


def halve(x):
    return x / 2


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


def cache_hits_of_a_new_process():
    compiled = numba.njit(halve)
    disk_cache.enable(compiled, halve)
    assert (compiled(3), compiled(0.5)) == (1.5, 0.25)
    return compiled.stats.cache_hits.total()


def test_each_signature_has_a_file_that_needs_no_other(folder):
    assert [cache_hits_of_a_new_process(), cache_hits_of_a_new_process()] == [0, 2]
    first, _ = [path for path in folder.rglob("*") if path.is_file()]
    first.unlink()
    assert cache_hits_of_a_new_process() == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda own, other: b"",
        lambda own, other: bytes(4),
        lambda own, other: own[: len(own) // 2],
        lambda own, other: own[:-500] + bytes([own[-500] ^ 1]) + own[-499:],
        lambda own, other: other,
    ],
    ids=["empty", "zeros", "cut", "a flipped bit", "another signature's code"],
)
def test_a_damaged_entry_is_made_again(damage, folder):
    cache_hits_of_a_new_process()
    own, other = folder.rglob("*.nbc")
    own.write_bytes(damage(own.read_bytes(), other.read_bytes()))
    assert [cache_hits_of_a_new_process(), cache_hits_of_a_new_process()] == [1, 2]


def test_another_numbas_entries_are_not_used(folder, monkeypatch):
    cache_hits_of_a_new_process()
    monkeypatch.setattr(numba, "__version__", "0.1")
    assert cache_hits_of_a_new_process() == 0


def test_a_full_disk_costs_only_the_caching(folder, monkeypatch):
    def fill_up(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    assert cache_hits_of_a_new_process() == 0
    assert not [path for path in folder.rglob("*") if path.is_file()]
