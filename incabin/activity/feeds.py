"""What feeds a monitor: a recording, or live cameras and streams."""

import heapq
import logging
import queue
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from incabin.activity.layout import Recording
from incabin.activity.listing import list_frames
from incabin.activity.monitor import Monitor, Reading
from incabin.io.errors import UserError

log = logging.getLogger(__name__)

LONGEST_LAG_S = 0.5
_POLL_S = 0.1
_QUEUED_FRAMES_A_SOURCE = 64
_TIMEOUT_MS = 5000


class RecordedFeed:
    """Sources of one rate are matched by their frames' numbers, as `predict` does, and others by time."""

    def __init__(self, recording: Recording, sources: list[str]) -> None:
        self.listings = {name: list_frames(recording, name) for name in sources if name in recording.sources}
        self.problems: list[str] = []
        rates = [listing.frame_rate for listing in self.listings.values() if listing.frame_rate]
        self.in_step = not rates or max(rates) <= 1.001 * min(rates)
        self.frame_rate = rates[0] if rates and self.in_step else None
        self.timeline = np.unique(np.concatenate([listing.numbers for listing in self.listings.values()]))
        self.first_frame = int(self.timeline[0]) if self.in_step else 0
        self.frames = len(self.timeline) if self.in_step else None

    def readings(self, monitor: Monitor) -> Iterator[Reading]:
        if self.in_step:
            numbers = self.timeline.tolist()
            streams = [listing.images(numbers, self.problems) for listing in self.listings.values()]
            for number, *images in zip(numbers, *streams, strict=True):
                yield monitor.step(dict(zip(self.listings, images, strict=True)), number - self.first_frame)
            return
        timed = (self._timed(name, monitor.frame_rate) for name in self.listings)
        time_s = 0.0
        for time_s, name, image in heapq.merge(*timed, key=lambda frame: frame[0]):
            yield from monitor.push(name, image, time_s)
        yield from monitor.advance(time_s + 1 / monitor.frame_rate)

    def _timed(self, name: str, folder_rate: float) -> Iterator[tuple[float, str, np.ndarray]]:
        listing = self.listings[name]
        numbers = listing.numbers.tolist()
        for number, image in zip(numbers, listing.images(numbers, self.problems), strict=True):
            if image is not None:
                yield (number - numbers[0]) / (listing.frame_rate or folder_rate), name, image


@dataclass
class LiveFeed:
    """Each source is read by its own thread, and its frames are timed as they arrive."""

    addresses: Mapping[str, str]
    """Source → a camera's index or a stream's address."""
    longest_s: float | None = None
    problems: list[str] = field(default_factory=list)
    dropped: int = 0
    frame_rate = frames = None
    first_frame = 0

    def readings(self, monitor: Monitor) -> Iterator[Reading]:
        """Until every source has ended, or the time is up."""
        captures = {name: _opened(name, address) for name, address in self.addresses.items()}
        arrived: queue.Queue[tuple[float, str, np.ndarray]] = queue.Queue(
            _QUEUED_FRAMES_A_SOURCE * len(captures)
        )
        stop = threading.Event()
        readers = [
            threading.Thread(target=self._read, args=(*each, arrived, stop), daemon=True)
            for each in captures.items()
        ]
        for reader in readers:
            reader.start()
        end_s, begun = time.monotonic() + (self.longest_s or np.inf), False
        try:
            while time.monotonic() < end_s and (
                any(reader.is_alive() for reader in readers) or not arrived.empty()
            ):
                try:
                    time_s, name, image = arrived.get(timeout=_POLL_S)
                except queue.Empty:
                    yield from monitor.advance(time.monotonic()) if begun else ()
                    continue
                begun = True
                if time.monotonic() - time_s <= LONGEST_LAG_S:
                    yield from monitor.push(name, image, time_s)
                else:
                    self._drop()
                    monitor.skip_to(time_s)
        finally:
            stop.set()
            for reader in readers:
                reader.join(2 * _TIMEOUT_MS / 1000)
            if self.dropped:
                self.problems.append(f"{self.dropped} frames were dropped, as the monitor could not keep up.")

    def _drop(self) -> None:
        if not self.dropped:
            log.warning("The monitor cannot keep up, and drops old frames. Raise --decide_every.")
        self.dropped += 1

    def _read(
        self,
        name: str,
        capture: cv2.VideoCapture,
        arrived: "queue.Queue[tuple[float, str, np.ndarray]]",
        stop: threading.Event,
    ) -> None:
        while not stop.is_set() and (image := capture.read()[1]) is not None:
            if arrived.full():
                self._drop()
            else:
                arrived.put((time.monotonic(), name, cv2.cvtColor(image, cv2.COLOR_BGR2RGB)))
        capture.release()


def _opened(name: str, address: str) -> cv2.VideoCapture:
    limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _TIMEOUT_MS, cv2.CAP_PROP_READ_TIMEOUT_MSEC, _TIMEOUT_MS]
    capture = (
        cv2.VideoCapture(int(address))
        if address.isdecimal()
        else cv2.VideoCapture(address, cv2.CAP_FFMPEG, limits)
    )
    if not capture.isOpened():
        # An address may hold a password, so it is not repeated.
        raise UserError(f"The camera or stream for {name} cannot be opened. Check its index or address.")
    return capture


def is_live(address: str) -> bool:
    return "://" in address or (address.isdecimal() and not Path(address).exists())
