"""PET DICOM as scanners write it, and its SUV from the tags alone."""

from datetime import datetime, timedelta

import numpy as np
import pydicom
from dicom_files import clock, item, write_slice
from support import array

INJECTION, SCAN = 9 * 3600, 10 * 3600
HALF_LIFE, DOSE, WEIGHT = 6586.2, 3e8, 70

PET = {
    "SOPClassUID": pydicom.uid.PositronEmissionTomographyImageStorage,
    "Modality": "PT",
    "Units": "BQML",
    "DecayCorrection": "START",
    "CorrectedImage": ["ATTN", "DECY"],
    "PatientWeight": WEIGHT,
    "SeriesDate": "20240301",
    "SeriesTime": clock(SCAN),
    "AcquisitionDate": "20240301",
    "AcquisitionTime": clock(SCAN),
    "ActualFrameDuration": 180_000,
    "RadiopharmaceuticalInformationSequence": [
        item(
            RadiopharmaceuticalStartTime=clock(INJECTION),
            RadionuclideTotalDose=DOSE,
            RadionuclideHalfLife=HALF_LIFE,
            RadionuclideCodeSequence=[],
        )
    ],
}
GATED = {"SeriesType": ["GATED", "IMAGE"]}


def true_value(suv, time_of_day):
    """In Bq/ml."""
    return suv * DOSE * 0.5 ** ((time_of_day - INJECTION) / HALF_LIFE) / (1000 * WEIGHT)


def write_pet(folder, series, tags):
    """Axial frames of SUV as Bq/ml at the scan's start. `tags(t, k)` gives each file's own."""
    grid = series.grid
    for t, frame in enumerate(series):
        for k, plane in enumerate(true_value(array(frame), SCAN)):
            slope = float(f"{plane.max() / 30_000:.6g}")
            place = {"ImagePositionPatient": grid.points_at([0, 0, k]).tolist(), "PixelSpacing": [*grid.spacing[1::-1]]}
            own = PET | place | {"RescaleSlope": slope} | tags(t, k)
            write_slice(folder, np.rint(plane / slope), shape=plane.shape, **own)


def suv_in(folder):
    """[k, j, i], by body weight."""
    files = sorted(map(pydicom.dcmread, folder.iterdir()), key=lambda file: file.ImagePositionPatient[2])
    return np.array([file.pixel_array * float(file.RescaleSlope) * _to_suv(file) for file in files])


def _to_suv(file):
    if file.Units != "BQML":
        return 1.0 if file.Units == "GML" else float(file[0x70531000].value)

    def at(day, time):
        return datetime.strptime(day + time, "%Y%m%d%H%M%S.%f")

    (tracer,), acquired = file.RadiopharmaceuticalInformationSequence, at(file.AcquisitionDate, file.AcquisitionTime)
    injected = at(file.SeriesDate, tracer.RadiopharmaceuticalStartTime)
    holds = {
        "ADMIN": injected,
        "START": min(at(file.SeriesDate, file.SeriesTime), acquired),
        "NONE": acquired + timedelta(milliseconds=file.ActualFrameDuration / 2),
    }[file.DecayCorrection]
    left = tracer.RadionuclideTotalDose * 0.5 ** ((holds - injected).total_seconds() / tracer.RadionuclideHalfLife)
    return 1000 * file.PatientWeight / left
