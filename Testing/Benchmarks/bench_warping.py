"""Warping a volume beside `sitk.Resample` with the same field."""

import SimpleITK as sitk
from common import fastest, paper_phantom

import RespMotionModelLib as rmm


def measure():
    rest, moved = paper_phantom(["deep"]).series([0, 3]).loaded()
    found = rmm.register([rest, moved], 0)[1]
    grid = rmm.Grid.of(rest)
    dense = rmm.Deformation(found.move_points(grid.points()) - grid.points(), grid)
    for title, deformation in {"on its nodes": found, "at every voxel": dense}.items():
        ours, peer = fastest(deformation.to_reference, moved), fastest(sitk.Resample, moved, deformation.as_transform())
        yield f"to_reference, with the field {title}", f"{1000 * ours:.0f} ms: {peer / ours:.1f}x sitk.Resample"
    seconds = fastest(lambda: rmm.Deformation(found.field, found.grid).to_frame(rest))
    yield "to_frame, which first inverts the field", f"{1000 * seconds:.0f} ms"
