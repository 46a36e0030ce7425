"""The Slices tab."""

import numpy as np
import sweeps

from RespMotionModelLib.mrml import fitting_jobs
from RespMotionModelLib.mrml.volumes import add_series, series_of


def test_slices_and_signals_give_a_model_its_breaths_and_a_report(user, tmp_path, monkeypatch):
    fits = []  # the fit itself is made once, for all tests

    def note(slices, surrogate, modes, **_):
        fits.append((len(slices), surrogate.tolist(), modes))
        return sweeps.fitted()

    monkeypatch.setattr(fitting_jobs, "fit_model", note)
    user.panel.open_task("slices")
    user.choose(images=add_series(user.scene, sweeps.slices(), "Sweeps"))
    np.savetxt(tmp_path / "signals.txt", sweeps.signals())
    user.paths.extend([tmp_path / "signals.txt", tmp_path / "fit.html"])
    user.settings["modes"], user.settings["phases"], user.settings["first_frame"] = 2, 4, 97
    user.click("load_signals", "fit_model")
    assert f"Unexplained frames: {sweeps.SPOILED}." in user.status
    assert user.shown("ABC") == ["Moving anatomy"] * 3
    user.click("show_mean_breath")
    assert (len(series_of(user.settings["exported"])), user.shown("ABC")) == (4, ["Mean breath"] * 3)
    user.panel.open_task("synthesis")
    user.settings["phases"] = 5
    user.click("synthesize")
    assert (len(series_of(user.settings["exported"])), user.shown("A")) == (5, ["Mean breath"])
    user.panel.open_task("slices")
    user.click("show_breath", "report_fit")
    np.testing.assert_allclose(series_of(user.settings["exported"]).times, [29.1, 29.4, 29.7])
    assert fits == [(100, sweeps.signals().tolist(), 2)]
    assert f"Unexplained: frame {sweeps.SPOILED}," in (tmp_path / "fit.html").read_text()


def test_volumes_are_sent_to_the_other_tab(user):
    user.panel.open_task("slices")
    user.choose(images=add_series(user.scene, sweeps.PATIENT.series([0, 1], grid=sweeps.STACK), "Volumes"))
    user.click("fit_model")
    assert "use the Tracking tab" in user.errors.pop()
