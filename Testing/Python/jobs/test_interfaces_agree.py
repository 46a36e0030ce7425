"""Every job through Python, the MRML logic and the command line, on one input and with unusual options."""

import dataclasses
import inspect

import numpy as np
import pytest
import SimpleITK as sitk
from dicom_files import write_slice
from scenes import add_points
from support import SMALL, array

import RespMotionModelLib as rmm
from RespMotionModelLib import options
from RespMotionModelLib.cli.parser import make_parser
from RespMotionModelLib.io.tables import write_table
from RespMotionModelLib.mrml.models import add_model, model_of
from RespMotionModelLib.mrml.nodes import linked
from RespMotionModelLib.mrml.regions import mask_of
from RespMotionModelLib.mrml.tables import columns_of
from RespMotionModelLib.mrml.transforms import add_motion, motion_of
from RespMotionModelLib.mrml.volumes import add_series, add_volume, image_of, series_of, set_image
from RespMotionModelLib.options.pet import GatedPetOptions
from RespMotionModelLib.phantom.acquisitions import STACK, multi_slice_cine
from RespMotionModelLib.phantom.pet import pet_frames

PHANTOM = rmm.Phantom(SMALL, breathing=rmm.Breathing("regular"), seed=3)
DRAWN = 4
POINT = PHANTOM.lesion(0.5 * DRAWN)
REGISTER = "scan.nii --reference 0"


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    """One patient's data, as objects and in a folder."""
    folder = tmp_path_factory.mktemp("given")
    series = {
        "scan": PHANTOM.series(0.5 * np.arange(8)),
        "cine": PHANTOM.series(10 + 0.25 * np.arange(12), grid=PHANTOM.plane()),
        "pet": pet_frames(PHANTOM, [10, 11], 1),
    }
    images = {"gtv": PHANTOM.mask("lesion", 2), "lungs0": PHANTOM.mask("lungs", 0), "lungs4": PHANTOM.mask("lungs", 2)}
    for name, each in series.items():
        rmm.write_series(each, folder / f"{name}.nii")
    for name, each in images.items():
        rmm.write_image(each, folder / f"{name}.nrrd")
    for index, image in enumerate(multi_slice_cine(PHANTOM, STACK.resized((48, 48, 5)))):
        rmm.write_image(image, folder / "slices" / f"{index}.nrrd")
    times = np.arange(-5, 70, 0.1)
    write_table({"time": times + 100, "belt": PHANTOM.breathing.depth(times)}, folder / "belt.csv")
    objects = {name: rmm.read_series(folder / f"{name}.nii").loaded() for name in series} | images
    objects["motion"] = rmm.register(objects["scan"], 0)
    objects["model"] = rmm.build_model(objects["motion"])
    rmm.save_motion(objects["motion"], folder / "motion.npz")
    objects["model"].save(folder / "model.npz")
    rmm.write_fields(objects["motion"], folder / "fields", maps="frame-to-reference", ending=".nrrd")
    write_table(rmm.track(objects["model"], objects["cine"]).table(), folder / "track.csv")
    return folder, objects


class Interfaces:
    """Each method runs one job three ways, and returns the three results as arrays."""

    def __init__(self, objects, logic, respmotion, out):
        self.o, self.logic, self._respmotion, self.out, scene = objects, logic, respmotion, out, logic.scene
        self.n = {name: add_series(scene, objects[name], name) for name in ("scan", "cine", "pet")}
        for name in ("gtv", "lungs0", "lungs4"):
            self.n[name] = add_volume(scene, objects[name], name, "vtkMRMLLabelMapVolumeNode")
        self.n["motion"] = add_motion(scene, objects["motion"], "Motion", self.n["scan"])
        self.n["model"], self.n["point"] = add_model(scene, objects["model"], "Model"), add_points(scene, POINT)

    def command(self, line):
        return self._respmotion(*line.format(*POINT).split(), "-o", self.out)

    def register(self):
        self.command("register scan.nii --reference 2 --stiffness 3 --finest 7 --mask lungs0.nrrd")
        ours = rmm.register(self.o["scan"], 2, stiffness=3, finest=7, mask=self.o["lungs0"])
        node = self.logic.register(self.n["scan"], 2, stiffness=3, finest=7, region=self.n["lungs0"])
        return [each.fields for each in (ours, motion_of(node), rmm.load_motion(self.out))]

    def import_fields(self):
        self.command(f"register {REGISTER} --fields fields --fields-map frame-to-reference")
        ours = rmm.read_motion("fields", self.o["scan"], 0, maps="frame-to-reference")
        node = self.logic.load_fields("fields", self.n["scan"], 0, maps="frame-to-reference")
        return [each.fields for each in (ours, motion_of(node), rmm.load_motion(self.out))]

    def build(self):
        self.command("build motion.npz --modes 2")
        node = self.logic.build_model(self.n["motion"], 2)
        return [
            each.weights for each in (rmm.build_model(self.o["motion"], 2), model_of(node), rmm.load_model(self.out))
        ]

    def update(self):
        self.command("build scan.nii --update model.npz --modes 4")
        ours, node = (
            self.o["model"].updated(self.o["scan"], modes=4),
            self.logic.update_model(self.n["model"], self.n["scan"], modes=4),
        )
        return [each.weights for each in (ours, model_of(node), rmm.load_model(self.out))]

    def plane(self):
        table = columns_of(self.logic.best_plane(self.n["model"], "axial", criterion="motion"))
        return [
            self.o["model"].best_plane("axial", criterion="motion").position,
            table["position_lps_mm"][table["score"].argmax()],
            self.command("info model.npz --plane axial --criterion motion")["best_plane_lps_mm"]["axial"],
        ]

    def track(self):
        self.command("track model.npz cine.nii --target {} {} {} --drawn-on 4 --no-drift --tolerance 0.5")
        chosen = {"drawn_on": DRAWN, "drift": False, "tolerance": 0.5}
        tables = [
            rmm.track(self.o["model"], self.o["cine"], target=POINT, **chosen).table(),
            columns_of(self.logic.track(self.n["model"], self.n["cine"], target=self.n["point"], **chosen)),
            rmm.read_track(self.out).table(),
        ]
        return [np.array(list(table.values()), float) for table in tables]

    def live(self):
        self.command(
            "live model.npz --replay cine.nii --frames :3 --port 0 --target {} {} {} --drawn-on 4 --predict 200"
        )
        session, volume = (
            rmm.LiveSession(self.o["model"], POINT, drawn_on=DRAWN, predict_ms=200),
            add_volume(self.logic.scene, self.o["cine"][0], "Live"),
        )
        run, rows = (
            self.logic.track_live(self.n["model"], volume, target=self.n["point"], drawn_on=DRAWN, predict_ms=200),
            [],
        )
        for index in range(3):
            rows.append(session.update(self.o["cine"][index], index / 4).row)
            set_image(volume, self.o["cine"][index])
        run.stop()
        tables = [
            {name: [row[name] for row in rows] for name in rows[0]},
            columns_of(run.table),
            np.genfromtxt(self.out, delimiter=",", names=True),
        ]
        return [[table[name] for name in ("target_s", "predicted_s", "applicable")] for table in tables]

    def validate(self):
        figures = self.command(
            f"validate {REGISTER} --plane sagittal --modes 2 --positions 0 "
            "--techniques cycle-surrogate pca-image --trace belt.csv --trace-offset -100"
        )
        names = ["cycle-surrogate", "pca-image"]
        chosen = {"plane": "sagittal", "modes": 2, "positions": 0, "techniques": names}
        means = rmm.validate(self.o["motion"], surrogate=rmm.read_trace("belt.csv", offset=-100), **chosen).means()
        node = self.logic.validate(
            self.n["motion"], surrogate=self.logic.load_trace("belt.csv"), trace_offset=-100, **chosen
        )
        return [
            columns_of(node)["field_error_mm"][1:],
            *([each[name]["field_error_mm"] for name in names] for each in (means, figures)),
        ]

    def compare(self):
        node = self.logic.compare_segments(self.n["lungs0"], self.n["lungs4"], self.n["motion"].GetNthDataNode(4))
        ours = rmm.compare_segments(self.o["lungs0"], self.o["lungs4"], self.o["motion"][4]).figures()
        results = [
            ours,
            columns_of(node),
            self.command("compare lungs0.nrrd lungs4.nrrd --motion motion.npz --frame 4"),
        ]
        return [np.ravel(list(each.values())) for each in results]

    def sort(self):
        self.command(
            "sort slices --frame-time 0.3333 --phases 6 --drop 3 --bins amplitude --trace belt.csv --trace-offset -100"
        )
        chosen, slices = {"drop": 3, "bins": "amplitude"}, self.logic.load_series("slices", frame_time=0.3333)
        ours = rmm.sort_slices(
            rmm.read_series("slices", frame_time=0.3333), 6, surrogate=rmm.read_trace("belt.csv", offset=-100), **chosen
        )
        node = self.logic.sort_slices(
            slices, 6, surrogate=self.logic.load_trace("belt.csv"), trace_offset=-100, **chosen
        )
        return [
            list(map(array, each)) for each in (ours, series_of(node), rmm.read_series(self.out / "phases.seq.nrrd"))
        ]

    def synthesize(self):
        self.command(f"synthesize {REGISTER} --method polynomial --degree 5 --plane sagittal --phases 3 --jacobian")
        chosen = {"method": "polynomial", "degree": 5, "plane": "sagittal", "phases": 3, "jacobian": True}
        ours, node = (
            rmm.remove_artefacts(self.o["motion"], **chosen),
            self.logic.remove_artefacts(self.n["motion"], **chosen),
        )
        np.testing.assert_array_equal(motion_of(linked(node, "motion")).fields, ours.motion.fields)
        return [
            array(each[1]) for each in (ours.phases, series_of(node), rmm.read_series(self.out / "synthetic.seq.nrrd"))
        ]

    def correct(self):
        self.command("correct pet.nii model.npz track.csv --offset 0.5 --durations 0.6 1.2")
        chosen = {"offset": 0.5, "durations": [0.6, 1.2]}
        ours = rmm.correct_pet_by_track(self.o["pet"], self.o["model"], rmm.read_track("track.csv"), **chosen)
        node = self.logic.correct_pet(self.n["pet"], self.logic.track(self.n["model"], self.n["cine"]), **chosen)
        return list(map(array, (ours.image, image_of(node), rmm.read_image(self.out / "corrected.nii.gz"))))

    def contours(self):
        self.command("export contours motion.npz --labels gtv.nrrd --drawn-on 4")
        ours, node = (
            rmm.carry_contours(self.o["motion"], self.o["gtv"], drawn_on=4),
            self.logic.carry_contours(self.n["motion"], self.n["gtv"], drawn_on=4),
        )
        return [array(each[1]) for each in (ours, series_of(node), rmm.read_series(self.out / "contours.seq.nrrd"))]

    def itv(self):
        self.command("export itv motion.npz --labels gtv.nrrd --drawn-on 4")
        ours, node = (
            rmm.itv(self.o["motion"], self.o["gtv"], drawn_on=4),
            self.logic.itv(self.n["motion"], self.n["gtv"], drawn_on=4),
        )
        return [
            array(sitk.Resample(each, ours, interpolator=sitk.sitkNearestNeighbor))
            for each in (ours, mask_of(node), rmm.read_image(self.out / "itv.nii.gz"))
        ]

    def trajectory(self):
        self.command("export trajectory motion.npz --target {} {} {} --drawn-on 4")
        ours, node = (
            rmm.trajectory(self.o["motion"], POINT, drawn_on=4),
            self.logic.trajectory(self.n["motion"], self.n["point"], drawn_on=4),
        )
        return [
            each["s"]
            for each in (
                ours.table(),
                columns_of(node),
                np.genfromtxt(self.out / "trajectory.csv", delimiter=",", names=True),
            )
        ]

    def mid_position(self):
        self.command(f"export mid-position {REGISTER}")
        ours, node = rmm.mid_position(self.o["motion"]).image, self.logic.mid_position(self.n["motion"])
        return list(map(array, (ours, image_of(node), rmm.read_image(self.out / "mid-position.nii.gz"))))

    def average(self):
        self.command("export average scan.nii")
        ours, node = rmm.average_image(self.o["scan"]), self.logic.combine_frames(self.n["scan"])
        return list(map(array, (ours, image_of(node), rmm.read_image(self.out / "average.nii.gz"))))

    def mip(self):
        self.command("export mip scan.nii")
        ours, node = rmm.maximum_image(self.o["scan"]), self.logic.combine_frames(self.n["scan"], "mip")
        return list(map(array, (ours, image_of(node), rmm.read_image(self.out / "mip.nii.gz"))))

    def export_fields(self):
        self.command("export fields motion.npz --maps frame-to-reference --format nrrd")
        self.logic.export_fields(self.n["motion"], self.out / "logic", maps="frame-to-reference", ending=".nrrd")
        return [
            array(sitk.ReadImage(f"{folder}/frame-to-reference-003.nrrd"))
            for folder in ("fields", self.out / "logic", self.out)
        ]

    def export_dicom(self):
        like = write_slice(self.out.parent / "source", 0)
        self.command(f"export dicom cine.nii --like {like}")
        rmm.write_dicom_series(self.o["cine"], self.out.parent / "python", like=like)
        self.logic.export_dicom(self.n["cine"], self.out.parent / "logic", like=like)
        return [
            array(sitk.ReadImage(self.out.parent / name / "phase02" / "0000.dcm"))
            for name in ("python", "logic", "out")
        ]


@pytest.mark.parametrize("job", [name for name in vars(Interfaces) if name[0] != "_" and name != "command"])
def test_python_the_logic_and_the_command_agree(job, given, logic, respmotion, tmp_path, monkeypatch):
    monkeypatch.chdir(given[0])
    first, *others = getattr(Interfaces(given[1], logic, respmotion, tmp_path / "out"), job)()
    assert np.any(first)
    for other in others:
        np.testing.assert_allclose(other, first, atol=1e-3)


CALLS = {
    options.ReadOptions: rmm.read_series,
    options.TraceOptions: rmm.read_trace,
    options.RegisterOptions: rmm.register,
    options.ImportOptions: rmm.read_motion,
    options.ExportOptions: rmm.write_fields,
    options.ModelOptions: rmm.build_model,
    options.PlaneOptions: rmm.MotionModel.best_plane,
    options.TargetOptions: rmm.follow_targets,
    options.TrackerOptions: rmm.MotionModel.tracker,
    options.ValidateOptions: rmm.validate,
    options.SortOptions: rmm.sort_slices,
    options.RemodelOptions: rmm.remodel,
    options.SynthesizeOptions: rmm.synthesize,
    options.PetOptions: rmm.match_pet,
    GatedPetOptions: rmm.correct_gated_pet,
}


@pytest.mark.parametrize("declared", CALLS)
def test_each_call_takes_its_options_with_their_defaults(declared):
    parameters = inspect.signature(CALLS[declared]).parameters
    assert {each.name: parameters[each.name].default for each in declared.declared()} == dataclasses.asdict(declared())


def test_the_help_gives_the_declared_defaults_and_choices(capsys):
    with pytest.raises(SystemExit):
        make_parser().parse_args(["sort", "--help"])
    text = " ".join(capsys.readouterr().out.split())
    assert "--phases N how many phases to sort into (default: 10)" in text
    assert "--bins {phase,amplitude}" in text


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: options.SortOptions(phases=1), "Found 1 for phases. Expected a whole number from 2 to 100"),
        (lambda: options.SortOptions(phases=2.5), "whole number"),
        (lambda: options.TrackerOptions(tolerance=float("nan")), "Found nan"),
        (lambda: options.PetOptions(offset=float("inf")), "Found inf"),
        (lambda: options.TrackerOptions(drift="no"), "True or False"),
        (lambda: options.TrackerOptions(rule="paper", tolerance=5), "only with rule 'uncertainty'"),
        (lambda: options.ValidateOptions(techniques=[]), "Use one of"),
    ],
)
def test_bad_options_are_refused_by_name(make, message):
    with pytest.raises(rmm.RespMotionError, match=message):
        make()


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("export mid-position scan.nii --like slices --labels gtv.nrrd", "--labels and --like"),
        ("export mip scan.nii --reference 0", "--reference"),
        ("export sequence scan.nii --format nrrd", "--format"),
        ("export itv motion.npz --labels gtv.nrrd --maps frame-to-reference", "--maps"),
        ("export trajectory motion.npz --labels gtv.nrrd --target 1 2 3", "--target"),
        ("export itv motion.npz --labels gtv.nrrd --reference 0", "--drawn-on"),
        ("info model.npz --frames 0:2", "--frames"),
        ("info scan.nii --choose 2", "choice of series"),
        ("build motion.npz --stiffness 2", "--stiffness"),
        ("build scan.nii --update model.npz --reference 1", "--reference"),
        ("register scan.nii --fields-map frame-to-reference", "--fields-map"),
        ("track model.npz cine.nii --rule paper --tolerance 2.5", "--tolerance"),
        ("track model.npz cine.nii --drawn-on 2", "Give a target"),
        ("sort slices --trace-offset 2", "--trace-offset"),
        ("sort slices --trace belt.csv --surrogate area", "--surrogate"),
        ("synthesize scan.nii --degree 4", "--degree"),
        ("compare lungs0.nrrd lungs4.nrrd --frame 4", "--frame"),
    ],
)
def test_an_option_that_does_not_apply_is_refused_and_nothing_is_written(
    given, respmotion, tmp_path, monkeypatch, line, named
):
    monkeypatch.chdir(given[0])
    assert named in respmotion(*line.split(), "-o", tmp_path / "out", fails=True)
    assert not list(tmp_path.iterdir())
