import os
import pickle

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from support import DATA, ORIENTATIONS, SMALL, Case

import RespMotionModelLib as rmm

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Keeps the records of output folders out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def _anatomy_drawn_once():
    """Many tests scan one phantom at the same moments. The phantom's own tests draw afresh."""
    draw, drawn = rmm.Phantom._draw, {}

    def remembered(phantom, time, grid, table, grain):
        if "Python/phantom/" in os.environ.get("PYTEST_CURRENT_TEST", "") or grid.count > 500_000:
            return draw(phantom, time, grid, table, grain)
        key = phantom._seed, pickle.dumps(phantom.breathing.state(time)), grid, tuple(table), grain
        if key not in drawn:
            drawn[key] = draw(phantom, time, grid, table, grain)
        return drawn[key].copy()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rmm.Phantom, "_draw", remembered)
        yield


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("the real data is absent: set RESPMOTION_DATA to its folder")
    return DATA


@pytest.fixture(params=ORIENTATIONS)
def direction(request):
    return ORIENTATIONS[request.param]


@pytest.fixture(scope="session")
def case():
    """Twenty volumes of normal breathing, registered."""
    return Case(rmm.Phantom(SMALL, seed=5), 0.9 * np.arange(1, 21))


@pytest.fixture(scope="session")
def model(case):
    return rmm.build_model(case.motion)


@pytest.fixture(scope="session")
def deep():
    """The patient of `case`, breathing deeply. The first breath peaks near 3 s."""
    return rmm.Phantom(SMALL, breathing=rmm.Breathing("deep", seed=1), seed=5)


@pytest.fixture
def scene():
    from scenes import new_scene

    return new_scene()


@pytest.fixture
def logic(scene):
    from RespMotionModelLib.mrml import RespMotionLogic

    return RespMotionLogic(scene)


@pytest.fixture
def respmotion(capsys):
    """Run a command. Returns its figures, or with `fails=True` its message."""
    import json

    from RespMotionModelLib.cli.main import main

    def run(*arguments, fails=False):
        status = main([*map(str, arguments), "--json"])
        out, err = capsys.readouterr()
        assert status == (2 if fails else 0), err
        return err if fails else json.loads(out)

    return run
