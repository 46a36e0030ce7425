"""Slices in and positions out over OpenIGTLink. `pyigtl` packs the messages. The protocol has no authentication.

The sockets are ours, because `pyigtl`'s own server polls, which adds delay, and does not count what it drops.
"""

import contextlib
import itertools
import select
import socket
import struct
import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pyigtl
import SimpleITK as sitk

from ..core.grid import Array, Grid
from ..core.progress import Progress, reporting
from ..core.series import Series
from ..errors import RespMotionError
from .landmarks import TO_LPS

UNUSABLE = "unusable: "
"""How the status begins that refuses a slice. The reason follows."""

_MOST_BYTES = 64 << 20  # in one message
_POLL = 0.1  # seconds, after which a waiting thread looks whether it should stop
_PATIENCE = 1.0  # seconds that a client may take to accept a reply
_EARLIEST = 1e-8  # seconds; a time stamp of 0 means that there is none
_CRC_BYTES = 8  # at the header's end


class Frame(NamedTuple):
    """A message: its header's fields, its body, when it came by `time.monotonic`, and over which connection."""

    header: dict[str, Any]
    body: bytes
    arrival: float
    connection: int = 0

    def unpacked(self) -> tuple[sitk.Image, str]:
        """The image, and whether it came in "lps" or "ras"."""
        if self.header["crc"] and self.header["crc"] != pyigtl.messages.CRC64(self.body):  # some senders leave it 0
            raise RespMotionError("The IMAGE message does not match its CRC, so it was damaged on the way.")
        message = pyigtl.ImageMessage()
        try:
            message.unpack(self.header, self.body)
        except (ValueError, KeyError, TypeError, NotImplementedError, struct.error) as error:
            raise RespMotionError(f"The IMAGE message cannot be unpacked ({type(error).__name__}).") from error
        matrix = message.ijk_to_world_matrix[:3] * np.array(TO_LPS[message.world_coordinate_system])[:, None]
        spacing, voxels = np.maximum(np.linalg.norm(matrix[:, :3], axis=0), 1e-12), message.image
        grid = Grid(voxels.shape[2::-1], tuple(spacing), tuple(matrix[:, 3]), tuple((matrix[:, :3] / spacing).ravel()))
        return grid.image(voxels.astype(np.float32)), message.world_coordinate_system


def receive(stream: Any) -> Frame | None:
    """The next message of any type from a socket's file; None once it closes or stops speaking the protocol."""
    with contextlib.suppress(OSError, ValueError, struct.error):
        packed = stream.read(pyigtl.MessageBase.IGTL_HEADER_SIZE)
        header = pyigtl.MessageBase.parse_header(packed) | {"crc": int.from_bytes(packed[-_CRC_BYTES:], "big")}
        if header["body_size"] <= _MOST_BYTES and len(body := stream.read(header["body_size"])) == header["body_size"]:
            return Frame(header, body, time.monotonic())
    return None


class Server:
    """Listens for images, keeps only the newest, and replies to the client that connected last."""

    def __init__(self, host: str = "127.0.0.1", port: int = 18944) -> None:
        try:
            self._listener = socket.create_server((host, port))
        except (OSError, OverflowError) as error:
            raise RespMotionError(f"Cannot listen on {host}:{port} ({error}). Choose another port.") from error
        self._listener.settimeout(_POLL)
        self.port: int = self._listener.getsockname()[1]
        self.dropped = 0
        self._client: socket.socket | None = None
        self._newest: Frame | None = None
        self._arrival, self._closed = threading.Condition(), threading.Event()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        self._closed.set()
        self._acceptor.join()
        self._listener.close()
        self._hang_up()

    def newest(self, timeout: float) -> Frame | None:
        """The latest image that has not been taken yet, or None if none comes in time."""
        with self._arrival:
            self._arrival.wait_for(lambda: self._newest is not None, timeout)
            frame, self._newest = self._newest, None
        return frame

    def send_position(
        self, name: str, point: Array, space: str, stamp: float, metadata: Mapping[str, str] | None
    ) -> None:
        """A TRANSFORM whose translation is an LPS point, expressed in `space`. Metadata needs header version 2."""
        matrix = np.eye(4)
        matrix[:3, 3] = point * TO_LPS[space]
        message = pyigtl.TransformMessage(matrix, timestamp=stamp, device_name=name)
        if metadata is not None:
            message.header_version, message.metadata = 2, {**metadata, "space": space}
        self._send(message)

    def send_status(self, text: str, name: str = "Status") -> None:
        self._send(pyigtl.StringMessage(text, device_name=name))

    def _send(self, message: Any) -> None:
        if (client := self._client) is None:
            return
        try:
            if not select.select([], [client], [], _PATIENCE)[1]:
                raise TimeoutError
            client.sendall(message.pack())
        except (OSError, ValueError):
            self._hang_up()

    def _hang_up(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        numbers = itertools.count()
        while not self._closed.is_set():
            with contextlib.suppress(TimeoutError, ConnectionError):
                client, _ = self._listener.accept()
                client.settimeout(None)
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._hang_up()
                self._client = client
                threading.Thread(target=self._read, args=(client, next(numbers)), daemon=True).start()

    def _read(self, client: socket.socket, connection: int) -> None:
        with client, client.makefile("rb") as stream:
            while (frame := receive(stream)) is not None:
                if frame.header["message_type"] == "IMAGE":
                    with self._arrival:
                        self.dropped += self._newest is not None
                        self._newest = frame._replace(connection=connection)
                        self._arrival.notify()


def image_message(image: sitk.Image, stamp: float) -> bytes:
    voxels, matrix = sitk.GetArrayFromImage(image), Grid.of(image).index_to_point
    message = pyigtl.ImageMessage(
        voxels.astype(np.float32) if voxels.dtype.itemsize > 4 else voxels, matrix, "lps", stamp, "Navigator"
    )
    message.header_version = 2
    return bytes(message.pack())


class Replies(NamedTuple):
    """How many positions came back, how many slices were unusable, and why the last of those was."""

    positions: int
    unusable: int
    reason: str | None


def _replies(stream: Any) -> Replies:
    positions, reasons = 0, list[str]()
    while (frame := receive(stream)) is not None:
        positions += frame.header["device_name"] == "Target"
        if frame.header["message_type"] == "STRING":
            status = pyigtl.StringMessage()
            status.unpack(frame.header, frame.body)
            if status.string.startswith(UNUSABLE):
                reasons.append(status.string.removeprefix(UNUSABLE))
    return Replies(positions, len(reasons), reasons[-1] if reasons else None)


def replay(series: Series, host: str, port: int, *, progress: Progress | None = None) -> Replies:
    """Send a series to a server at its own rate, stamped with its own times."""
    if series.times is None:
        raise RespMotionError("The series has no times, so it has no rate to be replayed at.")
    try:
        connection = socket.create_connection((host, port))
    except (OSError, OverflowError) as error:
        raise RespMotionError(f"Cannot reach {host}:{port} ({error}). Start 'respmotion live' there first.") from error
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with connection, connection.makefile("rb") as stream, ThreadPoolExecutor(1) as pool:
        replies = pool.submit(_replies, stream)
        try:
            start = time.perf_counter() - series.times[0]
            for image, moment in reporting(zip(series, series.times, strict=True), len(series), progress, "Replaying"):
                message = image_message(image, max(moment - min(series.times.min(), 0), _EARLIEST))
                time.sleep(max(start + moment - time.perf_counter(), 0))
                connection.sendall(message)
            time.sleep(_PATIENCE / 2)
        finally:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        return replies.result()
