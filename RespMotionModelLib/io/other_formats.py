"""The names of image formats that are not read, so that a refusal can say what a file is."""

from pathlib import Path

_ENDINGS = {
    "Analyze, or NIfTI as a pair of files": (".hdr", ".img", ".hdr.gz", ".img.gz"),
    "Philips PAR/REC": (".par", ".rec"),
    "MINC": (".mnc", ".mnc.gz", ".mnc2"),
    "FreeSurfer MGH": (".mgh", ".mgz"),
    "AFNI": (".head", ".brik", ".brik.gz"),
    "ECAT": (".v",),
    "Interfile": (".hv", ".h33", ".i33"),
    "GIPL": (".gipl", ".gipl.gz"),
    "VTK": (".vtk", ".vti"),
    "MATLAB": (".mat",),
    "NumPy": (".npy",),
    "HDF5": (".h5", ".hdf5"),
    "voxels without their header": (".raw", ".zraw", ".raw.gz"),
    "a picture, which has no place in the patient": (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif"),
    "a video": (".avi", ".mp4", ".mov"),
    "a Slicer scene": (".mrb", ".mrml"),
    "an archive, which must be unpacked first": (".zip", ".tar", ".tar.gz", ".tgz", ".7z"),
    "a gzipped NRRD, MetaImage or DICOM file, which must be unpacked first": (".nrrd.gz", ".mha.gz", ".dcm.gz"),
}


def other_format(path: Path) -> str | None:
    """What a file's ending says that it is, if that is a format that is not read."""
    return next((name for name, endings in _ENDINGS.items() if path.name.lower().endswith(endings)), None)
