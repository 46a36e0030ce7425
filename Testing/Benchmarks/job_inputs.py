"""One breath of the phantom in three sizes, with all that the jobs take, as files, library objects and nodes."""

import sys

import numpy as np
import scenes
import SimpleITK as sitk
from common import OUTPUT, SEED
from support import SMALL, centred_grid

import RespMotionModelLib as rmm
from RespMotionModelLib.io.atomic import whole_files
from RespMotionModelLib.io.tables import write_table
from RespMotionModelLib.mrml import RespMotionLogic
from RespMotionModelLib.mrml.tables import add_trace
from RespMotionModelLib.mrml.volumes import add_series, add_volume
from RespMotionModelLib.phantom import PAPER_SIZE
from RespMotionModelLib.phantom.acquisitions import STACK, multi_slice_cine
from RespMotionModelLib.phantom.export import write_planning_export
from RespMotionModelLib.phantom.pet import PET_GRID, pet_frames, pet_gates
from RespMotionModelLib.phantom.sweeps import sagittal_sweeps

# The volumes' grid and contrast, the stack of the multi-slice cine, the gated PET's grid, and the number of sweeps.
SIZES = {
    "small": (rmm.Phantom(SMALL).grid, "mri", STACK.resized((96, 96, 10)), PET_GRID, 12),
    "paper": (rmm.Phantom(PAPER_SIZE).grid, "mri", STACK, PET_GRID, 20),
    "4dct": (
        centred_grid((512, 512, 150), (0.977, 0.977, 2.5), centre=(0, 0, 20)),
        "ct",
        STACK.resized((512, 512, 30)),
        centred_grid((256, 256, 127), (2.7, 2.7, 2.0), centre=(0, 0, -20)),
        36,
    ),
}
PHANTOM = rmm.Phantom(breathing=rmm.Breathing("regular", duration=400), seed=SEED)
IRREGULAR = rmm.Phantom(breathing=rmm.Breathing("normal", duration=400, seed=SEED), seed=SEED)
SWEPT = centred_grid((26, 100, 120), (10, 2.5, 2.5))
SERIES = ("volumes", "slices", "pet", "gates", "cine", "sweeps")
BELT_TIMES = np.arange(-10, 390, 0.04)


def write_slices(slices, folder):
    with whole_files(folder) as scratch:
        for index, image in enumerate(slices):
            rmm.write_image(image, scratch / f"{index}.nrrd")


class Files:
    """Drawing the phantom is slow, so these are kept for the next run."""

    def __init__(self, size):
        folder, (grid, contrast, stack, pet_grid, sweeps) = OUTPUT / size, SIZES[size]
        self.motion, self.model, self.belt_model, self.track = (
            folder / name for name in ("motion.npz", "model.npz", "belt-model.npz", "track.csv")
        )

        def kept(name, write, draw):
            if not (folder / name).exists():
                print(f"Drawing {folder / name}", file=sys.stderr)
                write(draw(), folder / name)
            return folder / name

        def frames(times, on):
            return lambda: PHANTOM.series(times, grid=on, contrast=contrast)

        self.volumes = kept("volumes.nii", rmm.write_series, frames(0.4 * np.arange(10), grid))
        self.slices = kept("slices.nii", rmm.write_series, frames(0.2 * np.arange(100), PHANTOM.plane()))
        self.pet = kept("pet.nii", rmm.write_series, lambda: pet_frames(PHANTOM, 0.5 * np.arange(30), 0.5))
        self.gates = kept("gates.seq.nrrd", rmm.write_series, lambda: pet_gates(PHANTOM, 8, grid=pet_grid))
        self.cine = kept("cine", write_slices, lambda: multi_slice_cine(PHANTOM, stack))
        self.sweeps = kept("sweeps", write_slices, lambda: sagittal_sweeps(IRREGULAR, SWEPT, sweeps))
        self.lesion = kept("lesion.nrrd", rmm.write_image, lambda: PHANTOM.mask("lesion", 0, grid=grid))
        self.belt = kept(
            "belt.csv", write_table, lambda: {"time": BELT_TIMES, "signal": PHANTOM.breathing.depth(BELT_TIMES % 4)}
        )
        self.export = kept("export", lambda each, path: write_planning_export(path, each, grid=grid), lambda: PHANTOM)


class Objects:
    """Making these compiles the kernels, and stores the results that later commands take."""

    def __init__(self, files):
        for name in SERIES:
            setattr(self, name, rmm.read_series(getattr(files, name)).loaded())
        self.belt = rmm.read_trace(files.belt)
        self.lesion = sitk.ReadImage(files.lesion)
        self.motion = rmm.register(self.volumes, 0)
        self.model = rmm.build_model(self.motion)
        self.track = rmm.track_table(self.model.tracker().track(self.slices))
        self.motion[1].to_frame(self.volumes[0])
        rmm.save_motion(self.motion, files.motion)
        self.model.save(files.model)
        self.belt_model = rmm.build_surrogate_model(self.motion, self.belt)
        self.belt_model.save(files.belt_model)
        write_table(self.track, files.track)


class Nodes:
    def __init__(self, objects):
        self.scene = scenes.new_scene()
        self.logic = RespMotionLogic(self.scene)
        for name in SERIES:
            setattr(self, name, add_series(self.scene, getattr(objects, name), name))
        self.belt = add_trace(self.scene, objects.belt, "belt")
        self.lesion = add_volume(self.scene, objects.lesion, "lesion", "vtkMRMLLabelMapVolumeNode")
        self.motion = self.logic.register(self.volumes, 0)
        self.model = self.logic.build_model(self.motion)
        self.belt_model = self.logic.build_surrogate_model(self.motion, self.belt)
        self.track = self.logic.track(self.model, self.slices)
