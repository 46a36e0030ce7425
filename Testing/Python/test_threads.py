"""Each thread count needs a process of its own, since numba and BLAS read theirs when they load."""

import os
import subprocess
import sys

import numpy as np
from support import ROOT

import RespMotionModelLib as rmm

JOBS = """
import sys
import numpy as np, SimpleITK as sitk, RespMotionModelLib as rmm

series = rmm.read_series(sys.argv[1])
motion = rmm.register(series)
model, smooth = rmm.build_model(motion), rmm.remodel(motion)
np.savez(
    sys.argv[2],
    series=motion.fields,
    pair=rmm.register(series[:2], 0).fields,
    inverse=motion[1].inverse.field,
    warped=sitk.GetArrayFromImage(motion[1].to_frame(motion.reference)),
    weights=model.tracker().update(model.best_plane().cut(series[1])).weights,
    remodelled=smooth.fields,
)
"""


def test_results_do_not_depend_on_the_number_of_threads(case, tmp_path):
    rmm.write_series(case.phantom.series(0.4 * np.arange(10)), tmp_path / "scan.nii")
    for threads in "13":
        counts = dict.fromkeys(
            ["NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"], threads
        )
        line = [sys.executable, "-c", JOBS, tmp_path / "scan.nii", tmp_path / threads]
        subprocess.run(line, check=True, cwd=ROOT, env=os.environ | counts)
    one, three = np.load(tmp_path / "1.npz"), np.load(tmp_path / "3.npz")
    for name in ("series", "pair", "inverse", "warped"):
        np.testing.assert_array_equal(one[name], three[name], name)
    for name in ("weights", "remodelled"):  # these pass through BLAS, whose last digit may differ
        np.testing.assert_allclose(one[name], three[name], atol=0.005, err_msg=name)
