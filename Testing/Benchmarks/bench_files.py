"""Reading DICOM beside SimpleITK and dcm2niix, and how time and memory grow with the number of frames."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from common import command, timed
from dicom_files import write_slice

import RespMotionModelLib as rmm


def with_simpleitk(folder):
    reader = sitk.ImageSeriesReader
    return [sitk.ReadImage(reader.GetGDCMSeriesFileNames(str(phase))) for phase in folder.iterdir()]


def measure():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for phase, height in np.ndindex(10, 500):
            write_slice(
                folder / "dicom" / str(phase),
                height,
                height,
                phase + 1,
                (256, 256),
                SeriesDescription=f"T={10 * phase}%",
            )
        peer = timed(with_simpleitk, folder / "dicom")[1]
        ours = timed(lambda: rmm.read_series(folder / "dicom").loaded())[1]
        yield "5,000 DICOM slices of 256x256, grouped and loaded", f"{ours:.1f} s: {ours / peer:.2f}x SimpleITK's time"
        if shutil.which("dcm2niix"):  # which then reads the tags, and writes only a sidecar
            line = ["dcm2niix", "-b", "o", "-o", folder, folder / "dicom"]
            peer = min(timed(subprocess.run, line, capture_output=True, check=True)[1] for _ in range(3))
            ours = min(command("info", folder / "dicom")[0] for _ in range(3))
            yield "`respmotion info` on them", f"{ours:.1f} s: {ours / peer:.1f}x dcm2niix's time"
        frames = rmm.Phantom((90, 49, 100)).series(0.9 * np.arange(20)).loaded()
        for count in (20, 200):
            rmm.write_series(rmm.Series(list(frames) * (count // 20)), folder / "scan.seq.nrrd")
            seconds, peak = command("register", folder / "scan.seq.nrrd", "-o", folder / "motion.npz", "--force")
            fields = rmm.load_motion(folder / "motion.npz").fields.nbytes / 1e9
            yield (
                f"Registering {count} frames",
                f"{seconds:.1f} s, {peak:.3f} GB, of which fields {fields:.3f}",
            )
