"""The Slices tab."""

import numpy as np
import sweeps

from RespMotionModelLib.mrml.models import model_of
from RespMotionModelLib.mrml.volumes import add_series, series_of


def test_slices_and_signals_give_a_model_its_breaths_and_a_report(user, tmp_path):
    user.panel.open_task("slices")
    user.choose(images=add_series(user.scene, sweeps.slices(), "Sweeps"))
    np.savetxt(tmp_path / "signals.txt", sweeps.signals())
    user.paths.extend([tmp_path / "signals.txt", tmp_path / "fit.html"])
    user.settings["modes"], user.settings["phases"], user.settings["first_frame"] = 2, 4, 97
    user.click("load_signals", "fit_model")
    model = user.settings["model"]
    assert f"Unexplained frames: {sweeps.SPOILED}." in user.status
    assert user.shown("ABC") == ["Moving anatomy"] * 3
    assert abs(np.corrcoef(model_of(model).weights[:, 0], sweeps.signals()[:, 0])[0, 1]) > 0.9
    user.click("show_mean_breath")
    assert (len(series_of(user.settings["exported"])), user.shown("ABC")) == (4, ["Mean breath"] * 3)
    user.click("show_breath", "report_fit")
    np.testing.assert_allclose(series_of(user.settings["exported"]).times, [29.1, 29.4, 29.7])
    assert user.settings["model"] is model
    assert f"Unexplained: frame {sweeps.SPOILED}," in (tmp_path / "fit.html").read_text()


def test_volumes_are_sent_to_the_other_tab(user):
    user.panel.open_task("slices")
    user.choose(images=add_series(user.scene, sweeps.PATIENT.series([0, 1], grid=sweeps.STACK), "Volumes"))
    user.click("fit_model")
    assert "use the Tracking tab" in user.errors.pop()
