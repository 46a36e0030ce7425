"""Other registration programs. Each takes two images and returns a function that moves points of the first.

The keyword defaults are each program's usual settings. Reading the result back is left to the returned function, so
that it is not timed.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk


def _mover(field):
    def move(points):
        transform = sitk.DisplacementFieldTransform(sitk.Cast(field(), sitk.sitkVectorFloat64))
        return np.array([transform.TransformPoint(point) for point in points.tolist()])

    return move


def demons_filter(iterations, sigma=1.5, update_sigma=0):
    demons = sitk.FastSymmetricForcesDemonsRegistrationFilter()
    demons.SetStandardDeviations(sigma)
    demons.SetSmoothUpdateField(update_sigma > 0)
    demons.SetUpdateFieldStandardDeviations(update_sigma)
    demons.SetNumberOfIterations(iterations)
    demons.SetMaximumRMSError(0)
    return demons


def demons(fixed, moving, *, sigma=1.5, update_sigma=0, levels=((12, 60), (6, 60), (3, 25))):
    """SimpleITK's fast symmetric forces. Each level is a voxel size in mm and a number of iterations."""
    field = None
    for spacing, iterations in levels:
        factors = [max(1, round(spacing / step)) for step in fixed.GetSpacing()]
        small = [sitk.BinShrink(sitk.Cast(image, sitk.sitkFloat32), factors) for image in (fixed, moving)]
        start = [] if field is None else [sitk.Resample(field, small[0], useNearestNeighborExtrapolator=True)]
        field = demons_filter(iterations, sigma, update_sigma).Execute(*small, *start)
    return _mover(lambda: field)


def elastix(fixed, moving, *, rigid=True, grid=16, metric="MattesMutualInformation", iterations=500, samples=2048):
    """By default as Slicer's Sequence Registration: rigid, then a B-spline, each on four levels."""
    import itk

    images, parameters = [], itk.ParameterObject.New()
    for image in (fixed, moving):
        images.append(itk.image_from_array(sitk.GetArrayFromImage(image).astype(np.float32)))
        images[-1].SetSpacing(image.GetSpacing())
        images[-1].SetOrigin(image.GetOrigin())
        images[-1].SetDirection(np.reshape(image.GetDirection(), (3, 3)))
    for kind, count in [("rigid", 250)] * rigid + [("bspline", iterations)]:
        settings = parameters.GetDefaultParameterMap(kind, 4, float(grid))
        settings["Registration"] = ["MultiResolutionRegistration"]
        settings["Metric"] = [f"Advanced{metric}"]
        settings["MaximumNumberOfIterations"] = [str(count)]
        settings["NumberOfSpatialSamples"] = [str(samples)]
        settings["WriteResultImage"] = ["false"]
        parameters.AddParameterMap(settings)
    _, found = itk.elastix_registration_method(*images, parameter_object=parameters, log_to_console=False)

    def field():
        with tempfile.TemporaryDirectory() as folder:
            itk.transformix_deformation_field(images[1], found, output_directory=folder)
            return sitk.ReadImage(next(Path(folder).glob("deformationField.*")))

    return _mover(field)


def niftyreg(fixed, moving, *, grid=10, levels="-ln 4 -lp 3", metric="--lncc -5", bending=0.001, elasticity=0.01):
    """`reg_f3d`, which has to be on the PATH. Its time includes its own file I/O."""
    folder = tempfile.TemporaryDirectory()

    def run(line):
        subprocess.run(line.split(), cwd=folder.name, check=True, capture_output=True)

    for name, image in (("fixed", fixed), ("moving", moving)):
        sitk.WriteImage(sitk.Cast(image, sitk.sitkFloat32), Path(folder.name) / f"{name}.nii")
    penalties = f"-be {bending} -le {elasticity}"
    run(f"reg_f3d -ref fixed.nii -flo moving.nii -cpp cpp.nii -sx {grid} {levels} {metric} {penalties}")

    def field():
        with folder:
            run("reg_transform -ref fixed.nii -disp cpp.nii field.nii")
            in_ras = sitk.GetArrayFromImage(sitk.ReadImage(Path(folder.name) / "field.nii"))
        in_lps = sitk.GetImageFromArray(in_ras * (-1, -1, 1), isVector=True)
        in_lps.CopyInformation(fixed)
        return in_lps

    return _mover(field)


def greedy(fixed, moving, *, metric="NCC 2x2x2", iterations="100x50x20x0", gradient=6, smoothing=1.5, step=1.0):
    """`gradient` and `smoothing` are the sigmas in mm for each update and for the whole field."""
    from picsl_greedy import GreedyFloat3D

    program, images = GreedyFloat3D(), {"fixed": fixed, "moving": moving}
    line = f"-i fixed moving -o field -m {metric} -n {iterations} -s {gradient}mm {smoothing}mm -e {step} -float -V 0"
    program.execute(line, field=None, **{name: sitk.Cast(each, sitk.sitkFloat32) for name, each in images.items()})
    return _mover(lambda: program["field"])


PEERS = {"demons": demons, "greedy": greedy, "NiftyReg": niftyreg, "elastix": elastix}

BEST = {
    "liver": {
        "demons": {"levels": ((12, 200), (6, 200), (3, 100)), "sigma": 1.0},
        "greedy": {"iterations": "100x100x50x20"},
        "NiftyReg": {"elasticity": 0, "bending": 0.0001, "metric": "--lncc -2", "grid": 6},
        "elastix": {"metric": "NormalizedCorrelation"},
    },
    "ct": {
        "demons": {"levels": ((12, 60), (6, 60), (2, 40)), "sigma": 1.0},
        "greedy": {"iterations": "100x100x50x20", "step": 0.5, "smoothing": 0.7},
        "NiftyReg": {"metric": "--lncc -2", "levels": "-ln 3 -lp 3"},
        "elastix": {},
    },
    "phantom": {
        "demons": {"levels": ((24, 60), (12, 100), (6, 100), (3, 25)), "sigma": 2.2},
        "greedy": {"smoothing": 3, "metric": "NCC 1x1x1", "step": 0.5, "iterations": "200x100x50x0"},
        "NiftyReg": {"metric": "--lncc -2"},
        "elastix": {"metric": "NormalizedCorrelation", "grid": 24, "iterations": 1000, "samples": 4096},
    },
}
"""The most accurate settings found for each kind of data: by `peer_settings`, and for the CT by a shorter search."""
