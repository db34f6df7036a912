import os
import random
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from deap_neat.compiling.changeover import changeover
from deap_neat.kernels.helpers import DISABLING_VARIABLE

os.environ[DISABLING_VARIABLE] = "1"
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded():
    random.seed(0)


@pytest.fixture(autouse=True)
def on_the_scalar_machine(monkeypatch):
    """So that no test's route depends on the tests before it."""
    monkeypatch.setattr(changeover, "is_made", True)


@pytest.fixture(params=["plain", "machine"])
def either_route(request, monkeypatch, on_the_scalar_machine):
    if request.param == "plain":
        monkeypatch.setattr(changeover, "is_made", False)
        monkeypatch.setattr(changeover, "note_calls", lambda *_: None)


@pytest.fixture
def public_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside the checkout")
    return folder
