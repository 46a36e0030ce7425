"""A PET scanner made of STIR, which `bench_stir.py` runs in STIR's own Python: stir_scanner.py JOB RESULT.

The job holds the `frames` as [frame, activity or attenuation in 1/cm, k, j, i], their `spacing` in mm and the `events`
in all; and for each image to make, which frames are `taken` and the `assumed` attenuation. Each frame is scanned once,
with a fixed seed, so that all images come from the same events.
"""

import sys

import numpy as np
import stir

VIEWS, SUBSETS, ITERATIONS = 72, 9, 3


class Scanner:
    """An ECAT HR+ cut to the images' length, in 2-D mode with arc correction, and without scatter or randoms."""

    def __init__(self, shape, spacing):
        scanner = stir.Scanner.get_scanner_from_name("ECAT 962")
        scanner.set_num_rings((shape[0] + 1) // 2)
        scanner.set_num_axial_crystals_per_block((shape[0] + 1) // 2)
        scanner.set_num_axial_crystals_per_singles_unit((shape[0] + 1) // 2)
        scanner.set_ring_spacing(2 * spacing[2])
        scanner.set_default_bin_size(spacing[0])
        scanner.set_up()
        self.layout = stir.ProjDataInfo.construct_proj_data_info(scanner, 3, 1, VIEWS, shape[2], True)
        self.exam = stir.ExamInfo(stir.ImagingModality(stir.ImagingModality.PT))
        origin, sizes = stir.FloatCartesianCoordinate3D(0, 0, 0), stir.IntCartesianCoordinate3D(*shape)
        self.blank = stir.FloatVoxelsOnCartesianGrid(self.exam, self.layout, 1.0, origin, sizes)
        self.projectors = stir.ProjectorByBinPairUsingProjMatrixByBin()
        self.projectors.set_proj_matrix_sptr(stir.ProjMatrixByBinUsingRayTracing())
        self.projectors.set_up(self.layout, self.blank)
        self.shape, self.cm_a_voxel = shape, spacing[0] / 10

    def image(self, voxels):
        image = self.blank.clone()
        image.fill(np.ascontiguousarray(voxels, np.float32))
        return image

    def sinogram(self, values):
        sinogram = stir.ProjDataInMemory(self.exam, self.layout)
        sinogram.fill(np.ascontiguousarray(values, np.float32))
        return sinogram

    def project(self, voxels):
        sinogram = stir.ProjDataInMemory(self.exam, self.layout)
        self.projectors.get_forward_projector().forward_project(sinogram, self.image(voxels))
        return sinogram.as_array()

    def survival(self, attenuation):
        """The share of the pairs that get out, along each line."""
        return np.exp(-self.cm_a_voxel * self.project(attenuation))

    def reconstruct(self, events, attenuation):
        likelihood = stir.PoissonLogLikelihoodWithLinearModelForMeanAndProjData3DFloat()
        likelihood.set_input_data(self.sinogram(events))
        likelihood.set_projector_pair_sptr(self.projectors)
        likelihood.set_normalisation_sptr(
            stir.BinNormalisationFromProjData(self.sinogram(1 / self.survival(attenuation)))
        )
        osem = stir.OSMAPOSLReconstruction3DFloat()
        osem.set_objective_function(likelihood)
        osem.set_num_subsets(SUBSETS)
        osem.set_num_subiterations(SUBSETS * ITERATIONS)
        osem.set_disable_output(True)
        image = self.image(np.ones(self.shape))
        osem.set_up(image)
        osem.reconstruct(image)
        return image.as_array()


if __name__ == "__main__":
    stir.Verbosity.set(0)
    with np.load(sys.argv[1]) as job:
        frames = job["frames"]
        scanner = Scanner(frames.shape[2:], job["spacing"].tolist())
        expected = np.array([scanner.project(activity) * scanner.survival(mu) for activity, mu in frames])
        rate = job["events"] / expected.sum()
        events = np.random.default_rng(0).poisson(rate * expected) / rate
        pairs = zip(job["taken"], job["assumed"], strict=True)
        np.save(sys.argv[2], [scanner.reconstruct(events[taken].mean(axis=0), mu) for taken, mu in pairs])
