"""Small DICOM waveforms and registrations, written from the standard."""

import numpy as np
from dicom_files import item
from pydicom import uid
from pydicom.dataset import FileDataset, FileMetaDataset


def save(path, sop_class, **tags):
    dataset, meta = item(SOPClassUID=sop_class, SOPInstanceUID=uid.generate_uid(), **tags), FileMetaDataset()
    meta.TransferSyntaxUID, meta.MediaStorageSOPClassUID = uid.ExplicitVRLittleEndian, sop_class
    path.parent.mkdir(parents=True, exist_ok=True)
    FileDataset(path, dataset, b"\0" * 128, meta, is_implicit_VR=False, is_little_endian=True).save_as(path)
    return path


def write_waveform(path, channels, sop_class=uid.RespiratoryWaveformStorage, offset_ms=0, **definition):
    """Samples by their channel's label, at 25 Hz. -32768 is padding."""
    samples = np.transpose(list(channels.values())).astype("<i2")
    group = item(
        NumberOfWaveformChannels=len(channels),
        NumberOfWaveformSamples=len(samples),
        SamplingFrequency=25,
        MultiplexGroupTimeOffset=offset_ms,
        ChannelDefinitionSequence=[item(ChannelLabel=name, **definition) for name in channels],
        WaveformBitsAllocated=16,
        WaveformSampleInterpretation="SS",
    )
    group.add_new("WaveformPaddingValue", "OW", b"\0\x80")
    group.add_new("WaveformData", "OW", samples.tobytes())
    return save(path, sop_class, WaveformSequence=[group])


def write_registration(path, grid, vectors, pre=None, post=None, **tags):
    """With an item for the registered images themselves first, as planning systems write."""
    lattice = item(
        ImagePositionPatient=np.round(grid.origin, 6).tolist(),
        ImageOrientationPatient=grid.axes.T[:2].round(9).ravel().tolist(),
        GridDimensions=list(grid.size),
        GridResolution=list(grid.spacing),
        VectorGridData=np.broadcast_to(vectors, (*grid.shape, 3)).astype("<f4").tobytes(),
    )
    matrices = {
        f"{when}DeformationMatrixRegistrationSequence": [
            item(FrameOfReferenceTransformationMatrix=matrix.round(9).ravel().tolist())
        ]
        for when, matrix in (("Pre", pre), ("Post", post))
        if matrix is not None
    }
    items = [item(SourceFrameOfReferenceUID="1.2.4"), item(DeformableRegistrationGridSequence=[lattice], **matrices)]
    return save(path, uid.DeformableSpatialRegistrationStorage, DeformableRegistrationSequence=items, **tags)
