import contextlib
import socket
import threading

import numpy as np
import pyigtl
import pytest
from support import array, cine_weights, distances, prediction_errors

import RespMotionModelLib as rmm
from RespMotionModelLib.io.igtl import Server, image_message, receive
from RespMotionModelLib.jobs.live import LiveSession
from RespMotionModelLib.jobs.live_server import serve


@pytest.fixture
def server(case, model):
    run, stop = LiveSession(model, case.points[-1], drawn_on=model.reference_index, stale=0.5), threading.Event()
    with contextlib.closing(Server(port=0)) as server:
        thread = threading.Thread(target=serve, args=(run, server, stop))
        thread.start()
        yield server
        stop.set()
        thread.join()


@contextlib.contextmanager
def client(server):
    with (
        socket.create_connection(("127.0.0.1", server.port), timeout=20) as connection,
        connection.makefile("rb") as stream,
    ):

        def reply():
            header, body = receive(stream)
            message = pyigtl.MessageBase.create_message(header["message_type"])
            message.unpack(header, body)
            return message

        yield connection.sendall, reply


def test_positions_come_back_stamped_and_then_go_stale_across_reconnects(server, case):
    image = case.navigator(31)
    for space, signs in (("lps", np.ones(4)), ("ras", np.array([-1, -1, 1, 1]))):
        with client(server) as (send, reply):
            send(
                pyigtl.ImageMessage(
                    array(image), signs[:, None] * rmm.Grid.of(image).index_to_point, space, 31.25
                ).pack()
            )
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
