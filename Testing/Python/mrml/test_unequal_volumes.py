from scenes import moved_by
from support import SMALL, distances

import RespMotionModelLib as rmm
from RespMotionModelLib.mrml.transforms import motion_of
from RespMotionModelLib.mrml.volumes import add_series


def test_volumes_of_unequal_extent_are_registered_and_reviewed(logic):
    phantom = rmm.Phantom(SMALL, breathing=rmm.Breathing("regular"), seed=2)
    volumes = add_series(logic.scene, rmm.Series([phantom.image(0), phantom.image(2.1)[:, :, 20:]]), "Scans")
    transforms = logic.register(volumes, 0)
    assert distances(moved_by(transforms.GetNthDataNode(1), phantom.lesion(0)[None]), phantom.lesion(2.1)) < 1.5
    assert rmm.review_registration(motion_of(transforms)).passed
