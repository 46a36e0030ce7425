"""Where a MetaImage header says that its voxels are."""

from pathlib import Path
from typing import Any

import numpy as np

from .voxels import Encoding, StoredVoxels, header_lines, numbered_files, reading_errors


def metaimage_voxels(path: Path, components: int, size: tuple[int, ...], dtype: np.dtype[Any]) -> StoredVoxels:
    """The number of components, the size and the type are as ITK has read them."""
    with reading_errors(path), path.open("rb") as stream:
        fields, lines = {}, header_lines(stream)
        for line in lines:
            key, _, value = line.partition("=")
            fields[key.strip()] = value.strip()
            if "ElementDataFile" in fields:  # always the last field
                break
        else:
            raise EOFError("its header has no end")

        def is_set(key: str, default: str = "False") -> bool:
            return fields.get(key, default).startswith(("T", "t", "1"))

        named, offset = fields["ElementDataFile"], int(fields.get("HeaderSize", 0))
        if named.upper() == "LOCAL":
            names, offset = [path.name], offset or stream.tell()
        elif named.split()[0] == "LIST":
            names = [line.strip() for line in lines if line.strip()]
        elif "%" in named:
            names = _numbered(named, size[-1])
        else:
            names = [named]
    files, packed = [path.parent / name for name in names], is_set("CompressedData")
    if len(files) == 1 and not files[0].exists() and (zipped := Path(f"{files[0]}.gz")).exists():  # as ITK allows
        files, packed = [zipped], True
    encoding: Encoding = "deflate" if packed else "raw" if is_set("BinaryData", "True") else "text"
    big = is_set("BinaryDataByteOrderMSB", fields.get("ElementByteOrderMSB", "False"))
    size = (components, *size) if components > 1 else size
    return StoredVoxels(
        path, size, dtype.newbyteorder(">" if big else "<"), encoding, [(file, offset) for file in files]
    )


def _numbered(text: str, count: int) -> list[str]:
    """A pattern is followed by the first number, the last and the step, of which the later ones may be left out."""
    pattern, *given = text.rsplit(maxsplit=3)
    first = int(given[0]) if given else 1
    step = int(given[2]) if len(given) > 2 else max((int(given[1]) - first) // count, 1) if len(given) > 1 else 1
    return numbered_files(pattern, first, first + (count - 1) * step, step)
