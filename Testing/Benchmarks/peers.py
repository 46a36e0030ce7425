"""Other registration programs. Each takes two images and returns a function that moves points of the first."""

import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk


def _mover(field):
    def move(points):
        transform = sitk.DisplacementFieldTransform(sitk.Cast(field(), sitk.sitkVectorFloat64))
        return np.array([transform.TransformPoint(point) for point in points.tolist()])

    return move


def demons_filter(iterations):
    demons = sitk.FastSymmetricForcesDemonsRegistrationFilter()
    demons.SetStandardDeviations(1.5)
    demons.SetNumberOfIterations(iterations)
    demons.SetMaximumRMSError(0)
    return demons


def demons(fixed, moving):
    """Fast symmetric forces, sigma 1.5, at 12, 6 and 3 mm for 60, 60 and 25 iterations."""
    field = None
    for spacing, iterations in ((12, 60), (6, 60), (3, 25)):
        factors = [max(1, round(spacing / step)) for step in fixed.GetSpacing()]
        small = [sitk.BinShrink(sitk.Cast(image, sitk.sitkFloat32), factors) for image in (fixed, moving)]
        start = [] if field is None else [sitk.Resample(field, small[0], useNearestNeighborExtrapolator=True)]
        field = demons_filter(iterations).Execute(*small, *start)
    return _mover(lambda: field)


def elastix(fixed, moving):
    """As Slicer's Sequence Registration: rigid, then a 16 mm B-spline; Mattes MI, 4 levels, 2048 samples."""
    import itk

    images, parameters = [], itk.ParameterObject.New()
    for image in (fixed, moving):
        images.append(itk.image_from_array(sitk.GetArrayFromImage(image).astype(np.float32)))
        images[-1].SetSpacing(image.GetSpacing())
        images[-1].SetOrigin(image.GetOrigin())
        images[-1].SetDirection(np.reshape(image.GetDirection(), (3, 3)))
    for kind, iterations in (("rigid", "250"), ("bspline", "500")):
        settings = parameters.GetDefaultParameterMap(kind, 4, 16.0)
        settings["Registration"] = ["MultiResolutionRegistration"]
        settings["Metric"] = ["AdvancedMattesMutualInformation"]
        settings["MaximumNumberOfIterations"] = [iterations]
        settings["NumberOfSpatialSamples"] = ["2048"]
        settings["WriteResultImage"] = ["false"]
        parameters.AddParameterMap(settings)
    _, found = itk.elastix_registration_method(*images, parameter_object=parameters, log_to_console=False)

    def field():
        with tempfile.TemporaryDirectory() as folder:
            itk.transformix_deformation_field(images[1], found, output_directory=folder)
            return sitk.ReadImage(next(Path(folder).glob("deformationField.*")))

    return _mover(field)


PEERS = {"demons": demons, "elastix": elastix}
