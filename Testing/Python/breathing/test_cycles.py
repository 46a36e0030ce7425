import numpy as np
import pytest
from real_breathing import cine_with_vessel

import RespMotionModelLib as rmm
from RespMotionModelLib.breathing.cycles import breathing_period, inhale_peaks

# Model-labelled, from a chart of the vessel's height: the frames at end-inhale. The ninth is held for 3 s.
DEEP_PEAKS = [7, 30, 49, 68, 85, 101, 119, 137, 162, 206, 227, 244, 266, 285, 308, 335, 356, 375, 397, 416, 434, 451]
DEEP_PEAKS += [468, 486]


def peaks_of(times, values):
    return inhale_peaks(times, values, breathing_period(times, values))


@pytest.mark.parametrize("rate", [3, 25])
@pytest.mark.parametrize("seed", range(4))
def test_deep_and_held_breaths_hide_no_other_and_a_heartbeat_adds_none(rate, seed):
    random = np.random.default_rng(seed)
    lengths, depths = random.uniform(2.6, 3.8, 20), random.uniform(7, 12, 20)
    deep = random.choice(20, 3, replace=False)
    lengths[deep], depths[deep] = (7, 9, 11), (30, 45, 60)
    starts = np.r_[0, np.cumsum(lengths)]
    times = np.arange(0, starts[-1], 1 / rate)
    breaths = np.interp(times, starts, np.arange(21))
    values = np.minimum(depths[breaths.astype(int)] * np.sin(np.pi * breaths) ** 4, 35)
    values += 0.5 * np.sin(7 * times) + random.normal(0, 0.3, len(times)) + times / 30
    np.testing.assert_allclose(np.interp(peaks_of(times, values), starts, np.arange(21)), np.arange(20) + 0.5, atol=0.2)


@pytest.mark.usefixtures("data")
def test_all_peaks_of_the_real_cine_with_deep_breaths_are_found_and_sorted_by():
    cine, vessel = cine_with_vessel("liver-cine-deep-breaths")
    for peaks in (peaks_of(cine.times, vessel), rmm.sort_slices(cine).sorting.peaks):
        np.testing.assert_allclose(peaks, cine.times[DEEP_PEAKS], atol=0.4)


@pytest.mark.parametrize(("name", "breaths"), [("rpm.vxp", 24), ("marker-1.csv", 21), ("marker-3.csv", 59)])
def test_real_traces_have_one_peak_for_each_model_labelled_breath(data, name, breaths):
    trace = rmm.read_trace(data / "traces" / name)
    assert len(peaks_of(trace.times, trace.values)) == breaths
