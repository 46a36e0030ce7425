"""The delay of `respmotion live` over loopback, and prediction on real cine. It takes seven minutes, on Linux."""

import re
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from common import paper_phantom
from support import DATA, ROOT, cine_weights, prediction_errors

import RespMotionModelLib as rmm
from RespMotionModelLib.io.igtl import image_message, receive

FRAMES, RATE = 10_000, 25


def stream(port, slices, memory):
    sent, memories = {}, []
    with (
        socket.create_connection(("127.0.0.1", port)) as connection,
        connection.makefile("rb") as replies,
        ThreadPoolExecutor(1) as pool,
    ):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        frames = iter(lambda: receive(replies), None)
        arrivals = pool.submit(
            lambda: {
                round(RATE * frame.header["timestamp"]): time.perf_counter()
                for frame in frames
                if frame.header["device_name"] == "Target"
            }
        )
        connection.sendall(image_message(slices[0], 0))  # a new geometry is prepared once
        start = time.perf_counter() + 0.5
        for number in range(1, FRAMES + 1):
            message = image_message(slices[number % len(slices)], number / RATE)
            time.sleep(max(start + number / RATE - time.perf_counter(), 0))
            sent[number] = time.perf_counter()
            connection.sendall(message)
            if number in (FRAMES // 10, FRAMES):
                memories.append(memory())
        time.sleep(0.5)
        connection.shutdown(socket.SHUT_RDWR)
        delays = [1000 * (moment - sent[number]) for number, moment in arrivals.result().items() if number]
    yield (
        "From slice sent to position received",
        "median {:.1f} ms, 99% {:.1f} ms".format(*np.percentile(delays, [50, 99])),
    )
    yield f"{FRAMES} frames at {RATE} Hz", f"{FRAMES - len(delays)} lost; memory from {memories[0]} to {memories[1]} MB"


def measure():
    for name in ("regular", "deep-breaths") if DATA.is_dir() else ():
        yield (
            f"335 ms ahead, {name} cine: RMS mm",
            "ours {:.3f}, linear regression {:.3f}, holding {:.3f}".format(
                *prediction_errors(*cine_weights(name), 0.335)
            ),
        )
    phantom = paper_phantom(["normal"])
    slices = phantom.series(np.arange(0, 16, 1 / RATE), grid=phantom.plane(), contrast="navigator").loaded()
    with tempfile.TemporaryDirectory() as folder:
        rmm.build_model(rmm.register(phantom.series(0.9 * np.arange(14)).loaded())).save(f"{folder}/model.npz")
        line = [
            sys.executable,
            "-m",
            "RespMotionModelLib.cli",
            "live",
            f"{folder}/model.npz",
            "--port",
            "0",
            "-o",
            f"{folder}/run.csv",
        ]
        with subprocess.Popen(line, cwd=ROOT, stderr=subprocess.PIPE, text=True) as server:
            status = Path(f"/proc/{server.pid}/status")
            try:
                port = int(re.search(r":(\d+)", server.stderr.readline())[1])
                yield from stream(
                    port, slices, lambda: int(re.search(r"VmRSS:\s*(\d+)", status.read_text())[1]) // 1000
                )
            finally:
                server.terminate()
