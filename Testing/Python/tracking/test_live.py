import contextlib
import csv
import io
import re
import shutil
import socket
import subprocess
import threading
from pathlib import Path

import numpy as np
import pyigtl
import pytest
from hypothesis import given, strategies as st
from support import SMALL, array, cine_weights, distances, prediction_errors

import RespMotionModelLib as rmm
from RespMotionModelLib.io import igtl
from RespMotionModelLib.io.igtl import Server, image_message, receive
from RespMotionModelLib.jobs.live import LiveSession
from RespMotionModelLib.jobs.live_server import serve

RAS = np.array([-1, -1, 1, 1])
HEADERS = Path("/usr/include/openigtlink")


@contextlib.contextmanager
def serving(case, model, record=None, stale=60, **options):
    run = LiveSession(model, case.points[-1], drawn_on=model.reference_index, stale=stale, **options)
    with contextlib.closing(Server(port=0)) as server:
        thread = threading.Thread(target=serve, args=(run, server, stop := threading.Event(), record))
        thread.start()
        try:
            yield server
        finally:
            stop.set()
            thread.join()


@pytest.fixture
def server(case, model):
    with serving(case, model, stale=0.5) as server:
        yield server


def packed(image, stamp, space="lps", signs=(1, 1, 1, 1), version=2):
    message = pyigtl.ImageMessage(array(image), np.diag(signs) @ rmm.Grid.of(image).index_to_point, space, stamp)
    message.header_version = version
    return message.pack()


@contextlib.contextmanager
def client(server):
    with (
        socket.create_connection(("127.0.0.1", server.port), timeout=20) as connection,
        connection.makefile("rb") as stream,
    ):

        def reply():
            header, body, *_ = receive(stream)
            message = pyigtl.MessageBase.create_message(header["message_type"])
            message.unpack(header, body)
            return message

        yield connection.sendall, reply


def test_positions_come_back_stamped_and_then_go_stale_across_reconnects(server, case):
    image = case.navigator(31)
    for space, signs in (("lps", np.ones(4)), ("ras", RAS)):
        with client(server) as (send, reply):
            send(packed(image, 31.25, space, signs))
            message = reply()
            assert distances(message.matrix[:3, 3] * signs[:3], case.phantom.lesion(31)) < 1.5
            assert (message.timestamp, message.metadata["applicable"]) == (pytest.approx(31.25), "1")
            assert reply().string == "stale"


def test_unusable_frames_and_garbage_do_not_stop_it(server, case):
    with client(server) as (send, _):
        send(b"\xff" * 100)
    with client(server) as (send, reply):
        send(image_message(case.series[0], 1))
        assert reply().string.startswith("unusable")
        send(image_message(case.navigator(31) * 0, 2))
        assert reply().metadata["applicable"] == "0"


def test_when_it_falls_behind_it_takes_the_newest_and_counts_the_rest(server, case):
    image, stamps = case.navigator(31), [0]
    with client(server) as (send, reply):
        send(b"".join(image_message(image, stamp) for stamp in range(1, 61)))
        while stamps[-1] < 60:
            stamps.append((message := reply()).timestamp)
    assert int(message.metadata["dropped"]) == 61 - len(stamps) > 0


def test_a_replay_is_recorded_as_a_track_table(respmotion, case, model, tmp_path):
    model.save(tmp_path / "model.npz")
    rmm.write_series(case.phantom.series(30 + 0.25 * np.arange(6), grid=case.phantom.plane()), tmp_path / "cine.nii")
    options = (
        "--port",
        0,
        "--predict",
        300,
        "--target",
        *case.points[-1],
        "--drawn-on",
        model.reference_index,
        "-o",
        tmp_path / "run.csv",
    )
    figures = respmotion("live", tmp_path / "model.npz", "--replay", tmp_path / "cine.nii", *options)
    table = rmm.read_track(tmp_path / "run.csv").table()
    assert figures["tracked"] == len(table["time"]) == 6 - figures["dropped"]
    np.testing.assert_allclose(table["target_s"], [case.phantom.lesion(time)[2] for time in table["time"]], atol=1.5)


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize("name", ["regular", "deep-breaths"])
def test_prediction_is_no_worse_than_linear_regression_on_real_cine(name):
    ours, plain, held = prediction_errors(*cine_weights(name), 0.336)
    assert ours <= plain
    assert ours <= 0.5 * held or name != "regular"


def test_the_server_turns_the_beam_off_outside_the_gate_and_when_stale(case, model):
    run = LiveSession(model, case.points[-1], drawn_on=model.reference_index, stale=1.5, margin=4)
    inhale, stop, said = case.times[np.argmax(case.phantom.breathing.depth(case.times))], threading.Event(), []
    with contextlib.closing(Server(port=0)) as server, client(server) as (send, reply):
        thread = threading.Thread(target=serve, args=(run, server, stop))
        thread.start()
        try:
            for time in (inhale, case.rest):
                send(image_message(case.navigator(time), time))
                said += [reply().metadata["beam_on"], reply().string]
            said += [reply().string, reply().string]
        finally:
            stop.set()
            thread.join()
    assert said == ["0", "off", "1", "on", "stale", "off"]


def test_slices_without_stamps_are_timed_by_arrival_and_predicted_ahead(case, model, monkeypatch):
    times, record, errors = 30 + 0.2 * np.arange(90), io.StringIO(), []
    arrivals, real = iter(times), igtl.receive

    def on_schedule(stream):
        return (frame := real(stream)) and frame._replace(arrival=next(arrivals))

    monkeypatch.setattr(igtl, "receive", on_schedule)
    phantom = rmm.Phantom(SMALL, breathing=rmm.Breathing("regular"), seed=5)
    with serving(case, model, record, predict_ms=400) as server, client(server) as (send, reply):
        for time in times:
            send(packed(case.navigator(time, phantom=phantom), 0))
            target, predicted = reply(), reply()
            assert (predicted.device_name, predicted.timestamp) == ("Predicted", pytest.approx(time - 30 + 0.4))
            errors.append([distances(each.matrix[:3, 3], phantom.lesion(time + 0.4)) for each in (target, predicted)])
    held, ahead = np.mean(errors[-30:], axis=0)
    assert ahead < min(1.2, 0.4 * held)
    rows = list(csv.DictReader(record.getvalue().splitlines()))
    np.testing.assert_allclose([float(row["time"]) for row in rows], times - 30, atol=1e-3)


def test_arrival_carries_on_from_the_last_stamp(model):
    run = LiveSession(model)
    assert [run.time_of(*each) for each in ((None, 70), (0.25, 71), (500, 72), (None, 72.5))] == [0, 0.25, 500, 500.5]


@given(st.integers(58 * 8, 58 * 8 + 1000))
def test_any_flipped_bit_of_the_body_is_found(bit):
    message = bytearray(image_message(rmm.Grid((8, 8, 1), (2, 2, 8)).image(np.ones((1, 8, 8), np.int16)), 1))
    assert receive(io.BytesIO(message)).unpacked()[0].GetSize() == (8, 8, 1)
    message[bit // 8] ^= 1 << bit % 8
    with pytest.raises(rmm.RespMotionError, match="CRC"):
        receive(io.BytesIO(message)).unpacked()


def test_damaged_slices_and_slices_in_metres_are_unusable_by_their_cause(case, model):
    image = case.navigator(31)
    good = image_message(image, 1)
    with serving(case, model) as server, client(server) as (send, reply):
        send(good[:-1] + bytes([good[-1] ^ 1]))
        assert re.match("unusable: .* CRC", reply().string)
        send(packed(image, 2, signs=(0.001, 0.001, 0.001, 1)))
        assert re.match("unusable: .* in metres", reply().string)
        send(good[:50] + bytes(8) + good[58:])  # from a sender that computes no CRC
        assert reply().metadata["applicable"] == "1"


def test_version_1_gets_a_position_only_while_the_model_applies(case, model):
    with serving(case, model) as server, client(server) as (send, reply):
        send(packed(case.navigator(31), 1, version=1))
        assert (message := reply()).header_version == 1
        assert distances(message.matrix[:3, 3], case.phantom.lesion(31)) < 1.5
        send(packed(case.navigator(31) * 0, 2, version=1))
        assert reply().string.startswith("not applicable: the")


@pytest.mark.parametrize("plane", ["coronal", "sagittal"])
def test_a_slice_through_openigtlinkif_is_answered_where_that_shows_it(case, model, plane):
    """It flags every slice as RAS and unstamped, even one whose numbers are LPS."""
    with serving(case, model) as server:
        for time, signs in ((31, np.ones(4)), (33, RAS)):
            with client(server) as (send, reply):
                send(packed(case.navigator(time, plane), 0, "ras", signs))
                message = reply()
                assert message.metadata["applicable"] == "1"
                assert distances(message.matrix[:3, 3] * signs[:3], case.phantom.lesion(time)) < 1.5
                send(packed(case.navigator(32), 0, "ras", signs * RAS))  # once decided, a mirrored slice is an alarm
                assert reply().metadata["applicable"] == "0"


def test_an_lps_slice_that_openigtlinkif_feeds_to_a_node_is_put_in_its_place(case, model, logic):
    from RespMotionModelLib.jobs.relayed import turned
    from RespMotionModelLib.mrml.models import add_model
    from RespMotionModelLib.mrml.volumes import add_volume, image_of, set_image

    volume = add_volume(logic.scene, turned(case.navigator(30)), "Slice")
    volume.SetDescription("Received by OpenIGTLink")
    run, updates = logic.track_live(add_model(logic.scene, model, "Model"), volume), []
    run.on_slice = updates.append
    for time in (31, 32):
        set_image(volume, turned(case.navigator(time)))
        assert updates[-1].estimate.applicable
        assert case.errors(updates[-1].estimate.deformation, time).mean() < 1.5
    assert rmm.Grid.of(image_of(volume)).matches(case.phantom.plane())
    run.stop()


def test_a_replay_says_why_its_slices_are_unusable(respmotion, case, model, tmp_path):
    model.save(tmp_path / "model.npz")
    slices = [case.navigator(time) for time in (30, 31)]
    for each in slices:
        each.SetOrigin((900, 900, 900))
    rmm.write_series(rmm.Series(slices, [0, 0.1]), tmp_path / "cine.nii")
    with serving(case, model) as server:
        for arguments in ((tmp_path / "model.npz", "--port", 0), ("--port", server.port)):
            figures = respmotion("live", *arguments, "--replay", tmp_path / "cine.nii")
            assert figures["unusable"] > 0
            assert "true position" in figures["unusable_reason"]


@pytest.mark.skipif(not (shutil.which("g++") and HEADERS.is_dir()), reason="g++ or libopenigtlink-dev is absent")
def test_a_client_on_the_cpp_library_gets_positions_and_the_alarm(case, model, tmp_path):
    source, program = Path(__file__).with_name("igtl_client.cpp"), tmp_path / "client"
    subprocess.run(["g++", f"-I{HEADERS}", source, "-lOpenIGTLink", "-o", program], check=True)
    grid, times = case.phantom.plane(), (31, 32, 33)
    slices = np.array([*(array(case.navigator(time)) for time in times), np.zeros(grid.shape)], "<f4")
    grid = grid.with_last_axis(grid.plane_axis)
    matrix = RAS[:3, None] * np.c_[grid.index_to_point[:3, :3], grid.centre]
    with serving(case, model, record := io.StringIO()) as server:
        line = map(str, [program, server.port, *grid.size[:2], *matrix.T.ravel()])
        said = subprocess.run(list(line), input=slices.tobytes(), capture_output=True, check=True, timeout=60).stdout
    *positions, alarm = said.decode().splitlines()
    for text, time in zip(positions, times, strict=True):
        name, *position = text.split()
        assert name == "Target"
        assert distances(np.array(position, float) * RAS[:3], case.phantom.lesion(time)) < 1.5
    assert alarm.startswith("Status not applicable")
    assert np.all(np.diff([float(row["time"]) for row in csv.DictReader(record.getvalue().splitlines())]) > 0)
