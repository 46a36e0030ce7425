"""A real CT and Pinnacle's structure set, breathing by a known field."""

import numpy as np
import pydicom
import scipy
from support import array

import RespMotionModelLib as rmm
from RespMotionModelLib.phantom.export import write_phases

TUMOUR = np.array([65.0, 125.0, -947.0])


def shift(points, phase):
    """Tissue at `points` in phase 0 is at `points + shift` in a phase from 0 to 1: on a loop, 14 mm at the tumour."""
    depth, sway = np.sin(np.pi * phase) ** 2, np.sin(2 * np.pi * phase)
    reach = np.exp(-np.sum(((points - TUMOUR) / (130, 110, 150)) ** 2, axis=-1, keepdims=True))
    return reach * (depth * np.array([1.5, -4, -14]) + sway * np.array([1, 1.5, 0]))


def source_of(points, phase):
    source = points
    for _ in range(5):
        source = points - shift(source, phase)
    return source


def write_real_export(data, folder, phases=10, box=np.s_[:, :, :]):
    """The structure set is Pinnacle's, with its references turned to the first phase."""
    ct = rmm.read_image(data / "thorax-ct.nrrd")
    whole, grid, noise = rmm.Grid.of(ct), rmm.Grid.of(ct[box]), np.random.default_rng(0)

    def phase(index):
        at = np.moveaxis(whole.indices_at(source_of(grid.points(), index / phases))[..., ::-1], -1, 0)
        voxels = scipy.ndimage.map_coordinates(array(ct), at, np.float32, order=1, mode="nearest")
        return grid.image(np.rint(voxels + noise.normal(0, 15, grid.shape)).astype(np.int16))

    first = write_phases(rmm.Series.on_demand(phase, phases), folder)[0][0].tags
    structures = pydicom.dcmread(data / "thorax-ct-structures.dcm")
    for element in structures.iterall():
        if element.keyword.endswith("FrameOfReferenceUID"):
            element.value = first["FrameOfReferenceUID"]
    study = structures.ReferencedFrameOfReferenceSequence[0].RTReferencedStudySequence[0]
    study.RTReferencedSeriesSequence[0].SeriesInstanceUID = first["SeriesInstanceUID"]
    structures.save_as(folder / "RS.dcm")
    return folder


def true_itv(data, name, grid):
    """Where an ROI comes in a breath, at a grid's voxels. matplotlib fills its contours, each as thick as a slice."""
    from matplotlib.path import Path as Outline

    structures = pydicom.dcmread(data / "thorax-ct-structures.dcm")
    index = [each.ROIName for each in structures.StructureSetROISequence].index(name)
    contours = [np.reshape(each.ContourData, (-1, 3)) for each in structures.ROIContourSequence[index].ContourSequence]
    corners, points = np.vstack(contours), grid.points()
    near = np.all((points > corners.min(axis=0) - (3, 7, 17)) & (points < corners.max(axis=0) + 3), axis=-1)
    sources = np.array([source_of(points[near], phase) for phase in np.arange(40) / 40])
    inside, truth = np.zeros(sources.shape[:2], bool), np.zeros(grid.shape, bool)
    for contour in contours:
        level = np.abs(sources[..., 2] - contour[0, 2]) < 1.5
        inside[level] |= Outline(contour[:, :2]).contains_points(sources[level][:, :2])
    truth[near] = inside.any(axis=0)
    return truth
