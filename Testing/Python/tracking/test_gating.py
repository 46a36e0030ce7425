import numpy as np
import pytest
from disturbances import resampled
from support import array, centred_grid, distances

import RespMotionModelLib as rmm
from RespMotionModelLib.jobs import live
from RespMotionModelLib.phantom.anatomy import LESION_CENTRE, LESION_RADIUS

TIMES = 20 + 0.2 * np.arange(120)


@pytest.fixture(scope="module")
def slices(case):
    return case.phantom.series(TIMES, grid=case.phantom.plane("sagittal").coarsened(2.5), contrast="navigator").loaded()


@pytest.fixture(scope="module")
def lesion(case):
    return case.phantom.mask("lesion", case.rest, grid=centred_grid((40, 40, 40), (1, 1, 1), centre=LESION_CENTRE))


def away(case, times):
    """How far the lesion truly is from where it was drawn."""
    return distances([case.phantom.lesion(time) for time in times], case.phantom.lesion(case.rest))


def test_the_beam_is_on_while_the_lesion_is_truly_within_the_margin(case, model, slices, lesion):
    track = rmm.track(model, slices, target=lesion, drawn_on=model.reference_index, margin=4)
    truth = away(case, TIMES)
    assert track.beam_on[truth < 3.5].all()
    assert not track.beam_on[truth > 6.5].any()
    assert np.mean(truth < 3.5) <= track.duty_cycle <= np.mean(truth < 6.5) < 0.8


def test_prediction_allows_for_the_latency(case, model, slices):
    aim = {"target": case.points[-1], "drawn_on": model.reference_index, "margin": 5}
    late, ahead = (rmm.track(model, slices, predict_ms=each, **aim).beam_on for each in (0, 400))
    truth, settled = away(case, TIMES + 0.4), TIMES > 32
    assert np.sum((ahead != (truth < 5))[settled]) < 0.5 * np.sum((late != (truth < 5))[settled])
    assert not ahead[:20].any()  # it cannot predict yet


def test_the_beam_is_off_under_an_alarm_and_while_stale(case, model, lesion):
    rest = [case.navigator(case.rest + 1e-4 * n) for n in range(4)]
    aim = {"target": lesion, "drawn_on": model.reference_index, "margin": 5}
    track = rmm.track(model, rmm.Series([*rest[:2], rest[1], *rest[2:]], [0, 1, 2, 3, 13]), **aim)
    assert (list(track.beam_on), list(track.outside)) == ([True, True, False, True, True], [0] * 5)
    assert track.duty_cycle == pytest.approx(4 / 14)


def test_live_gating_is_that_of_a_track_and_fails_safe(case, model, slices, lesion, monkeypatch):
    aim, now = {"drawn_on": model.reference_index, "margin": 4, "predict_ms": 200}, [0.0]
    monkeypatch.setattr(live, "clock", type("Clock", (), {"monotonic": lambda: now[0]}))
    session, track = rmm.LiveSession(model, lesion, **aim), rmm.track(model, slices, target=lesion, **aim)
    last = np.flatnonzero(track.beam_on)[-1] + 1
    updates = [session.update(image, time) for image, time in zip(slices[:last], TIMES, strict=False)]
    assert [each.beam_on for each in updates] == list(track.beam_on[:last])
    assert session.duty_cycle == pytest.approx(track.beam_on[:last].mean())
    states = [session.beam_on]
    now[0] = 1.1
    states.append(session.beam_on)
    now[0] = 0.1
    with pytest.raises(rmm.RespMotionError):
        session.update(case.series[0], 99)
    assert [*states, session.beam_on] == [True, False, False]
    assert array(session.outline(updates[-1], slices[0])).sum() > 10


def test_outlines_lie_on_the_lesion_even_when_it_has_moved_alone(case, model):
    grid, times, shift = case.phantom.plane("sagittal"), (30.0, 31.0, 32.0), np.array([0, 3, -7.0])
    points, frames = grid.points(), []
    for time in times:
        share = np.clip((30 - distances(points, case.phantom.lesion(time) + shift)) / 18, 0, 1)
        frames.append(
            grid.image(resampled(array(case.navigator(time, "sagittal")), grid, points - share[..., None] * shift))
        )
    drawn = case.phantom.mask("lesion", case.times[1], grid=centred_grid((50, 50, 50), (1, 1, 1), centre=LESION_CENTRE))
    slices = rmm.Series(frames, times)
    outlines = rmm.target_outlines(model, rmm.track(model, slices, target=drawn, drawn_on=1), slices, drawn, drawn_on=1)
    for outline, time in zip(outlines, times, strict=True):
        truth = grid.image((distances(points, case.phantom.lesion(time) + shift) < LESION_RADIUS).astype(np.uint8))
        assert rmm.dice(outline, truth) > 0.8


def test_gating_needs_a_target_and_prediction_needs_times(case, model, slices):
    with pytest.raises(rmm.RespMotionError, match="target to gate on"):
        rmm.track(model, slices, margin=3)
    with pytest.raises(rmm.RespMotionError, match="no times"):
        rmm.track(model, rmm.Series(slices[:2]), target=case.points[-1], drawn_on=0, predict_ms=200)


def test_the_command_writes_the_gate_the_outlines_and_a_report(
    respmotion, model, slices, lesion, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    model.save("model.npz")
    rmm.write_series(slices[:30], "slices.nrrd")
    rmm.write_image(lesion, "gtv.nrrd")
    line = f"track model.npz slices.nrrd --labels gtv.nrrd --drawn-on {model.reference_index} --margin 4".split()
    figures = respmotion(*line, "--report", "track.html", "--outlines", "outlines.seq.nrrd", "-o", "track.csv")
    expected, read = (
        rmm.track(model, slices[:30], target=lesion, drawn_on=model.reference_index, margin=4),
        rmm.read_track("track.csv"),
    )
    assert (list(read.beam_on), list(read.seen)) == (list(expected.beam_on), list(expected.seen))
    assert figures["duty_cycle"] == pytest.approx(expected.duty_cycle, abs=1e-5)
    assert f"{expected.duty_cycle:.0%}" in (tmp_path / "track.html").read_text()
    assert len(rmm.read_series("outlines.seq.nrrd")) == 30
    assert "already exists" in respmotion(*line, "--report", "track.html", "-o", "other.csv", fails=True)
