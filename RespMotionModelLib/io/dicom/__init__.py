"""DICOM in and out. pydicom reads and writes the tags."""
