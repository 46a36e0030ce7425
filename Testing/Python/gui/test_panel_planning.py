"""From a planning system's export and back to it, by the panel."""

import numpy as np
from structure_sets import contours_in, sphere, write_structures
from support import centred_grid

import RespMotionModelLib as rmm
from RespMotionModelLib.mrml import planning_jobs
from RespMotionModelLib.mrml.regions import mask_of
from RespMotionModelLib.phantom.export import write_planning_export

PHANTOM = rmm.Phantom(breathing=rmm.Breathing("regular"))
GRID = centred_grid((40, 40, 24), (2, 2, 3), centre=(-68, 4, -30))
HEIGHTS = [PHANTOM.lesion(time)[2] for time in PHANTOM.breathing.period * np.arange(4) / 4]


def small_export(folder, progress=None):
    write_planning_export(folder, grid=GRID, phases=4, drawn_on=2, progress=progress)


def test_the_sample_is_planned_and_shown(user, tmp_path, monkeypatch):
    monkeypatch.setattr(planning_jobs, "write_planning_export", small_export)
    user.paths.append(tmp_path)
    user.click("plan_sample_export")
    assert "'GTV', drawn on phase 2, moves" in user.status
    np.testing.assert_allclose(user.chart()["Head-foot"][1], HEIGHTS - np.mean(HEIGHTS), atol=1)
    assert user.shown("ABC") == ["Phases"] * 3
    assert user.node("ITV_GTV").GetDisplayNode().GetVisibility()
    assert contours_in(tmp_path / "plan" / "itv.dcm")[0] == "ITV_GTV"


def test_what_an_export_leaves_open_is_asked_and_an_roi_can_be_loaded(user, tmp_path):
    small_export(export := tmp_path / "export")
    (export / "structures.dcm").unlink(), (tmp_path / "out").mkdir()
    rois = {
        name: sphere(6, PHANTOM.lesion(0) + np.array([x, 0, 0]), GRID.points()[:, 0, 0, 2])
        for name, x in (("Node", 20), ("Tumour", 0))
    }
    user.paths += [export, tmp_path / "out", write_structures(export / "RS.dcm", rois)]
    user.answers += [0, 0]
    user.click("plan_export")
    assert user.offered == ["1. 0: 4D-CT 0%", "2. 1: 4D-CT 25%", "3. 2: 4D-CT 50%", "4. 3: 4D-CT 75%"]
    assert "'Tumour' is taken to lie on phase 0" in user.status
    user.answers.append(1)
    user.click("load_structures")
    mask = mask_of(user.settings["target"])
    assert mask[mask.TransformPhysicalPointToIndex(np.add(PHANTOM.lesion(0), (20, 0, 0)).tolist())]
