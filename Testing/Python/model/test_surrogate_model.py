"""A model that a trace drives, against the phantom's true motion."""

import io
import json

import numpy as np
import pytest
from belts import Recorded, belt, during, lesion_errors, true_motion
from hypothesis import given, strategies as st
from support import ROOT, SMALL

import RespMotionModelLib as rmm

PHANTOM = rmm.Phantom(SMALL, seed=5)
BREATHING, LESION, LAG = PHANTOM.breathing, PHANTOM.lesion(0), 0.4
OTHER_UNIT = {"gain": -30, "offset": 900}


@pytest.fixture(scope="module")
def motion():
    return true_motion(PHANTOM, np.arange(30.0))


@pytest.fixture(scope="module")
def driven(motion):
    return rmm.build_surrogate_model(motion, belt(BREATHING, 0, 40, lag=LAG))


def later(breathing=BREATHING, **details):
    return belt(breathing, 100, 190, **{"lag": LAG} | details)


def tracked(model, trace, **options):
    return rmm.track(model, trace, target=LESION, **{"rate": 5} | options)


@pytest.mark.parametrize("technique", ["cycle-surrogate", "pca-surrogate"])
@pytest.mark.parametrize(
    "sensor", [{}, {"gain": 0.02, "offset": 7, "rate": 4}, {**OTHER_UNIT, "rate": 500}, {"gain": 5, "noise": 1}]
)
def test_a_later_trace_of_any_unit_sign_and_rate_moves_the_lesion_rightly(motion, technique, sensor):
    model = rmm.build_surrogate_model(motion, belt(BREATHING, 0, 40, lag=LAG, gain=-2), technique=technique)
    track = tracked(model, later(**sensor))
    assert lesion_errors(track, PHANTOM).mean() < 0.8
    assert track.applicable.mean() > 0.95
    assert track.notes["gain"] == pytest.approx(-2 / sensor.get("gain", 1), rel=0.1)


@pytest.mark.parametrize(("lag", "clock"), [(-0.4, 0), (0.8, 0), (0.16, 7.3), (0.16, -21)])
def test_the_delay_and_an_error_of_the_clock_are_found(motion, lag, clock):
    fit = rmm.build_surrogate_model(motion, belt(BREATHING, -30, 60, lag=lag + clock)).surrogate
    # The phantom's organs trail its signal by 0 to 0.4 s, and by 0.16 s on the whole.
    assert (fit.delay, fit.clock_error) == pytest.approx((lag - 0.16, clock), abs=0.06)


def test_regular_breathing_is_not_shifted_by_whole_breaths():
    regular = rmm.Phantom(SMALL, breathing=rmm.Breathing("regular"))
    fit = rmm.build_surrogate_model(true_motion(regular, 0.9 * np.arange(16)), belt(regular.breathing, 0, 60)).surrogate
    assert (abs(fit.delay) < 0.3, fit.clock_error) == (True, 0)


FAULTS = {
    "gap": lambda t, depth: np.where(during(t, 60, 66), np.nan, depth),
    "cough": lambda t, depth: depth + during(t, 60, 66) * 5 * np.sin(15 * t),
    "beyond": lambda t, depth: np.where(during(t, 60, 66), 100, depth),
    "loose belt": lambda t, depth: depth * np.where(t > 58, 0.2, 1),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_sounds_the_alarm_with_its_reason_and_only_there(driven, fault):
    track = tracked(driven, later(spoil=FAULTS[fault], **OTHER_UNIT))
    there = during(track.times, 161, 165)
    assert not track.applicable[there].any()
    assert all(fault in reason or "saturated" in reason for reason in track.reasons[there])
    assert track.uncertainty[there].min() > 2.5
    assert track.applicable[track.times < 155].mean() > 0.95
    assert np.linalg.norm(track.positions - LESION, axis=1).max() < 30


def test_saturation_is_flagged_and_does_not_spoil_the_gain(driven):
    track = tracked(driven, later(spoil=lambda _, depth: np.minimum(depth, 11), **OTHER_UNIT))
    depth = BREATHING.depth(track.times + driven.surrogate.delay - LAG)
    assert set(track.reasons[depth > 12.5]) == {"the sensor is saturated"}
    assert track.applicable[depth < 10].all()
    assert track.notes["gain"] == pytest.approx(-1 / 30, rel=0.12)


@pytest.mark.parametrize(("pattern", "reason"), [("fast", "faster"), ("deep", "slower")])
def test_another_rhythm_sounds_the_alarm(driven, pattern, reason):
    track = tracked(driven, later(rmm.Breathing(pattern), **OTHER_UNIT))
    assert not track.applicable.any()
    assert reason in next(iter(track.alarms))


@pytest.mark.parametrize("shape", [np.asarray, np.cumsum])
def test_noise_is_never_applicable(driven, shape):
    noise = shape(np.random.default_rng(1).normal(size=2000))
    assert not tracked(driven, rmm.Trace(0.04 * np.arange(2000), noise)).applicable.any()


def test_a_signal_whose_shape_hides_its_sign_needs_it_stated(driven):
    times = np.arange(0, 60, 0.04)
    trace = rmm.Trace(times, 500 + 90 * np.cos(np.pi * times / 2))
    assert "sign" in next(iter(tracked(driven, trace).alarms))
    stated = tracked(driven, trace, sign="falls")
    assert (stated.applicable.all(), stated.notes["gain"] < 0) == (True, True)


def test_drift_is_removed_and_doubted_unless_it_is_stated_whose_it_is(driven):
    trace = later(spoil=lambda t, depth: depth + t / 3, **OTHER_UNIT)
    unknown, sensors, patients = (tracked(driven, trace, baseline=each) for each in ("unknown", "sensor", "patient"))
    assert lesion_errors(sensors, PHANTOM).mean() < 0.8
    assert sensors.applicable.mean() > 0.95
    assert unknown.reasons[0] == unknown.reasons[-1] == "the baseline has drifted"
    assert patients.signal[-50:].mean() - patients.signal[:50].mean() > 1.3


def test_deeper_breathing_is_not_scaled_away_on_the_same_sensor_or_with_a_stated_gain(driven):
    deeper = rmm.Phantom(SMALL, breathing=rmm.Breathing(scale=1.4), seed=5)
    same, stated = (
        tracked(driven, later(deeper.breathing)),
        tracked(driven, later(deeper.breathing, **OTHER_UNIT), gain=-1 / 30, offset=30),
    )
    for track in (same, stated):
        assert lesion_errors(track, deeper).mean() < 1
        assert not track.applicable[track.signal > 1.6].any()


@pytest.mark.parametrize(("count", "lag", "volumes"), [(5, LAG, False), (14, 5.0, False), (7, -0.2, True)])
def test_a_few_images_give_the_gain_that_the_trace_alone_cannot(case, count, lag, volumes):
    model = rmm.build_surrogate_model(case.motion, belt(BREATHING, 0, 30, lag=LAG))
    shallow = rmm.Phantom(SMALL, breathing=rmm.Breathing(scale=0.6), seed=5)
    images = shallow.series(110 + 0.7 * np.arange(count), grid=None if volumes else shallow.plane())
    trace, aim = later(shallow.breathing, lag=lag, **OTHER_UNIT), {"drawn_on": case.motion.reference_index, "rate": 2}
    alone, calibrated = (rmm.track(model, trace, images=each, target=case.points[-1], **aim) for each in (None, images))
    assert lesion_errors(calibrated, shallow).mean() < 1 < 1.5 < lesion_errors(alone, shallow).mean()


@pytest.mark.parametrize("name", ["marker-1.csv", "marker-3.csv"])
@pytest.mark.usefixtures("data")
def test_real_calm_breathing_is_followed_with_few_alarms(name):
    real = Recorded(name)
    phantom = rmm.Phantom(SMALL, breathing=real)
    model = rmm.build_surrogate_model(true_motion(phantom, np.arange(1.0, 40)), belt(real, 0, 41, lag=LAG))
    track = rmm.track(model, belt(real, 40, 130, lag=LAG), target=phantom.lesion(1), baseline="patient", rate=3)
    assert track.applicable.mean() > 0.97
    assert lesion_errors(track, phantom).mean() < 0.5
    assert rmm.track(model, belt(real, 40, 130, **OTHER_UNIT)).notes["gain"] < 0


@pytest.mark.usefixtures("data")
def test_the_disturbed_half_of_a_real_trace_sounds_the_alarm():
    real = Recorded("rpm.vxp")
    model = rmm.build_surrogate_model(
        true_motion(rmm.Phantom(SMALL, breathing=real), np.arange(1.0, 20)), belt(real, 0, 21, noise=0)
    )
    track = rmm.track(model, belt(real, 30, 150, noise=0), gain=1, offset=0)
    assert track.applicable[track.times < 70].mean() > 0.8 > 0.5 > track.applicable[track.times > 74].mean()


def test_the_track_gates_and_survives_its_table(driven, tmp_path):
    from RespMotionModelLib.io.tables import write_table

    track = tracked(driven, later(spoil=FAULTS["gap"]), margin=3, predict_ms=200)
    write_table(track.table(), tmp_path / "track.csv")
    read = rmm.read_track(tmp_path / "track.csv")
    assert list(read.reasons) == list(track.reasons)
    assert 0.3 < read.duty_cycle < 0.7
    assert not read.beam_on[~read.applicable].any()
    assert max(np.linalg.norm(PHANTOM.lesion(time + 0.2) - LESION) for time in read.times[read.beam_on]) < 6


@pytest.mark.parametrize(
    ("trace", "message"),
    [
        (belt(BREATHING, 200, 260), "has a value for 0 of the 30"),
        (rmm.Trace(np.arange(400) / 10, np.random.default_rng(0).normal(size=400)), "does not follow"),
        (rmm.Trace(np.arange(400) / 10, np.ones(400)), "does not follow"),
        (rmm.Trace(40 * np.arange(400), np.ones(400)), "unit of time"),
        (np.arange(30), "Expected a Trace"),
    ],
)
def test_a_trace_that_is_not_of_the_frames_is_refused(motion, trace, message):
    with pytest.raises(rmm.RespMotionError, match=message):
        rmm.build_surrogate_model(motion, trace)


def test_what_cannot_be_tracked_is_refused(driven, motion):
    for call, message in (
        (lambda: rmm.track(rmm.build_model(motion), later()), "built without a trace"),
        (lambda: rmm.track(driven, belt(BREATHING, 0, 9)), "whole breaths|no breathing"),
        (lambda: rmm.track(driven, later(), offset=3), "gain with its offset"),
        (lambda: rmm.track(driven, later(), gain=0), "Found 0 for gain"),
        (lambda: rmm.track(driven, later(), gain=1, images=PHANTOM.series([1])), "Leave out"),
        (lambda: driven.updated(PHANTOM.series([1])), "A trace drives"),
    ):
        with pytest.raises(rmm.RespMotionError, match=message):
            call()


@given(
    st.lists(st.floats(-1e6, 1e6), min_size=2, max_size=200),
    st.floats(0.01, 2),
    st.sampled_from([{}, {"gain": 1}, {"gain": 1, "offset": 0}]),
)
def test_any_trace_is_refused_or_gives_a_bounded_motion(driven, values, step, options):
    try:
        track = tracked(driven, rmm.Trace(step * np.arange(len(values)), values), **options)
    except rmm.RespMotionError:
        return
    assert np.isfinite(track.uncertainty).all()
    assert np.linalg.norm(track.positions - LESION, axis=1).max() < 40


def stored(model):
    model.save(file := io.BytesIO())
    return dict(np.load(io.BytesIO(file.getvalue())))


def loaded(arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return rmm.load_model(io.BytesIO(file.getvalue()))


def test_a_saved_model_tracks_alike_and_format_2_still_opens(driven):
    np.testing.assert_array_equal(*(tracked(each, later()).positions for each in (driven, loaded(stored(driven)))))
    old = rmm.load_model(ROOT / "Testing" / "Fixtures" / "model-2.npz")
    np.testing.assert_allclose(old.deformation(old.weights[2]).move_points([1, 2, 3]), [1, 2, -7], atol=1e-4)
    assert old.surrogate is None


@given(data=st.data(), value=st.sampled_from([None, "text", [], float("nan")]))
def test_a_damaged_link_to_the_trace_is_refused(driven, data, value):
    arrays = stored(driven)
    facts = json.loads(str(arrays["surrogate"]))
    part = data.draw(st.sampled_from([facts, facts["pattern"]]))
    part[data.draw(st.sampled_from(sorted(part)))] = value
    with pytest.raises(rmm.RespMotionError, match="damaged"):
        loaded(arrays | {"surrogate": json.dumps(facts)})
