"""One breath of the phantom in three sizes, with all that the jobs take, as files, library objects and nodes."""

import sys

import numpy as np
import scenes
import SimpleITK as sitk
from common import OUTPUT, SEED
from support import SMALL, centred_grid

import RespMotionModelLib as rmm
from RespMotionModelLib.io.tables import write_table
from RespMotionModelLib.mrml import RespMotionLogic
from RespMotionModelLib.mrml.volumes import add_series, add_volume
from RespMotionModelLib.phantom import PAPER_SIZE
from RespMotionModelLib.phantom.acquisitions import STACK, multi_slice_cine
from RespMotionModelLib.phantom.pet import pet_frames

# The volumes' grid and contrast, and the stack of the multi-slice cine.
SIZES = {
    "small": (rmm.Phantom(SMALL).grid, "mri", STACK.resized((96, 96, 10))),
    "paper": (rmm.Phantom(PAPER_SIZE).grid, "mri", STACK),
    "4dct": (
        centred_grid((512, 512, 150), (0.977, 0.977, 2.5), centre=(0, 0, 20)),
        "ct",
        STACK.resized((512, 512, 30)),
    ),
}


class Files:
    """Drawing the phantom is slow, so these are kept for the next run."""

    def __init__(self, size):
        folder = OUTPUT / size
        names = ("volumes.nii", "slices.nii", "pet.nii", "cine", "lesion.nrrd", "motion.npz", "model.npz", "track.csv")
        self.volumes, self.slices, self.pet, self.cine, self.lesion, self.motion, self.model, self.track = (
            folder / name for name in names
        )
        if not self.lesion.exists():
            print(f"Drawing the inputs in {folder}", file=sys.stderr)
            self._draw(*SIZES[size])

    def _draw(self, grid, contrast, stack):
        phantom = rmm.Phantom(breathing=rmm.Breathing("regular", duration=400), seed=SEED)
        rmm.write_series(phantom.series(0.4 * np.arange(10), grid=grid, contrast=contrast), self.volumes)
        rmm.write_series(phantom.series(0.2 * np.arange(100), grid=phantom.plane(), contrast=contrast), self.slices)
        rmm.write_series(pet_frames(phantom, 0.5 * np.arange(30), 0.5), self.pet)
        for index, image in enumerate(multi_slice_cine(phantom, stack)):
            rmm.write_image(image, self.cine / f"{index}.nrrd")
        rmm.write_image(phantom.mask("lesion", 0, grid=grid), self.lesion)


class Objects:
    """Making these compiles the kernels, and stores the results that later commands take."""

    def __init__(self, files):
        self.volumes, self.slices, self.pet, self.cine = (
            rmm.read_series(path).loaded() for path in (files.volumes, files.slices, files.pet, files.cine)
        )
        self.lesion = sitk.ReadImage(files.lesion)
        self.motion = rmm.register(self.volumes, 0)
        self.model = rmm.build_model(self.motion)
        self.track = rmm.track_table(self.model.tracker().track(self.slices))
        self.motion[1].to_frame(self.volumes[0])
        rmm.save_motion(self.motion, files.motion)
        self.model.save(files.model)
        write_table(self.track, files.track)


class Nodes:
    def __init__(self, objects):
        self.scene = scenes.new_scene()
        self.logic = RespMotionLogic(self.scene)
        self.volumes, self.slices, self.pet, self.cine = (
            add_series(self.scene, getattr(objects, name), name) for name in ("volumes", "slices", "pet", "cine")
        )
        self.lesion = add_volume(self.scene, objects.lesion, "lesion", "vtkMRMLLabelMapVolumeNode")
        self.motion = self.logic.register(self.volumes, 0)
        self.model = self.logic.build_model(self.motion)
        self.track = self.logic.track(self.model, self.slices)
