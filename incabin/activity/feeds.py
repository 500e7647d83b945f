"""What feeds a monitor: a recording, or live cameras and streams."""

import heapq
import logging
import math
import queue
import threading
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from incabin.activity.layout import Recording
from incabin.activity.listing import Listing, list_frames
from incabin.activity.monitor import Monitor, Reading
from incabin.activity.pace import are_one_rate
from incabin.io.errors import UserError
from incabin.io.parallel import prefetched
from incabin.io.video import Video

log = logging.getLogger(__name__)

LONGEST_LAG_S = 0.5
_POLL_S, _REOPEN_S = 0.1, 1
_QUEUED_FRAMES, _AHEAD = 64, 3
_TIMEOUT_MS = 5000


class RecordedFeed:
    """Sources of one rate are matched by their frames' numbers, as `predict` does, and others by time."""

    def __init__(
        self, recording: Recording, sources: list[str], folder_rate: float | None, *, whole: bool
    ) -> None:
        """Unless it is read `whole`, only the frames that the monitor looks at are decoded."""
        self.whole = whole
        self.listings = {name: list_frames(recording, name) for name in sources if name in recording.sources}
        if empty := [listing.origin for listing in self.listings.values() if not len(listing.numbers)]:
            raise UserError(f"{empty[0]} holds no numbered frames. Name one recording's folder, or a video.")
        self.folder_rate, self.problems = folder_rate, list[str]()
        rates = [rate for listing in self.listings.values() if (rate := listing.frame_rate or folder_rate)]
        self.in_step = are_one_rate(rates)
        self.frame_rate = rates[0] if rates and self.in_step else None
        self.timeline = np.unique(np.concatenate([listing.numbers for listing in self.listings.values()]))
        self.first_frame = int(self.timeline[0]) if self.in_step else 0
        self.frames = len(self.timeline) if self.in_step else None
        self.slots, (origin, *_) = (
            self.timeline - self.first_frame,
            (each.origin for each in self.listings.values()),
        )
        if len(recording.sources) == 1 and origin.is_file():
            self.slots = Video(
                origin
            ).frame_slots()  # A lone video's frames are counted, whatever their times.

    def readings(self, monitor: Monitor) -> Generator[Reading]:
        if self.in_step:
            streams = [self._images(listing, monitor) for listing in self.listings.values()]
            moments = zip(self.timeline.tolist(), self.slots.tolist(), *streams, strict=True)
            with closing(prefetched(moments, _AHEAD, chunk=monitor.decide_every)) as decoded:
                for number, slot, *images in decoded:
                    moment = dict(zip(self.listings, images, strict=True))
                    yield monitor.step(moment, number - self.first_frame, slot / monitor.frame_rate)
            return
        timed = (self._timed(name, self.folder_rate or monitor.frame_rate) for name in self.listings)
        time_s = 0.0
        for time_s, name, image in heapq.merge(*timed, key=lambda frame: frame[0]):
            yield from monitor.push(name, image, time_s)
        yield from monitor.advance(time_s + 1 / monitor.frame_rate)

    def _images(self, listing: Listing, monitor: Monitor) -> Iterator[np.ndarray | None]:
        wanted = np.array([self.whole or monitor.looks_at(step) for step in range(len(self.timeline))])
        # Where a frame is missing, the one before it stands in.
        kept, there = (
            slice(None, None, monitor.inputs.clip.frame_step),
            np.isin(self.timeline, listing.numbers),
        )
        wanted[kept][:-1] |= ~there[kept][1:]
        images = listing.images(self.timeline[wanted].tolist(), self.problems)
        return (next(images) if needed else None for needed in wanted)

    def _timed(self, name: str, folder_rate: float) -> Iterator[tuple[float, str, np.ndarray]]:
        listing = self.listings[name]
        numbers = listing.numbers.tolist()
        for number, image in zip(numbers, listing.images(numbers, self.problems), strict=True):
            if image is not None:
                yield (number - numbers[0]) / (listing.frame_rate or folder_rate), name, image


class LiveFeed:
    """Each source has a thread, which times its frames as they arrive and reopens it when it is lost."""

    frame_rate = frames = None
    first_frame = 0

    def __init__(self, addresses: Mapping[str, str], longest_s: float | None) -> None:
        """`addresses` has a camera's index or a stream's address for each source."""
        self.addresses, self.longest_s = addresses, longest_s or math.inf
        self.captures = {name: _opened(address) for name, address in addresses.items()}
        if closed := [name for name, capture in self.captures.items() if not capture.isOpened()]:
            # An address may hold a password, so it is not repeated.
            raise UserError(
                f"The camera or stream for {closed[0]} cannot be opened. Check its index or address."
            )
        self.arrived: queue.Queue[tuple[float, str, np.ndarray]] = queue.Queue(
            _QUEUED_FRAMES * len(addresses)
        )
        self.stop, self.dropped = threading.Event(), 0

    @property
    def problems(self) -> list[str]:
        return [f"{self.dropped} frames were dropped, as the monitor could not keep up."] * bool(self.dropped)

    def readings(self, monitor: Monitor) -> Generator[Reading]:
        readers = [threading.Thread(target=self._read, args=[name], daemon=True) for name in self.addresses]
        for reader in readers:
            reader.start()
        end_s, begun = time.monotonic() + self.longest_s, False
        try:
            while time.monotonic() < end_s:
                try:
                    time_s, name, image = self.arrived.get(timeout=_POLL_S if begun else _TIMEOUT_MS / 1000)
                except queue.Empty:
                    yield from monitor.advance(time.monotonic())
                    continue
                begun = True
                if time.monotonic() - time_s <= LONGEST_LAG_S:
                    yield from monitor.push(name, image, time_s)
                else:
                    self._drop()
                    monitor.skip_to(time_s)
        finally:
            self.stop.set()
            for reader in readers:
                reader.join(2 * _TIMEOUT_MS / 1000)

    def _drop(self) -> None:
        if not self.dropped:
            log.warning("The monitor cannot keep up, and drops old frames. Raise --decide_every.")
        self.dropped += 1

    def _read(self, name: str) -> None:
        capture = self.captures[name]
        while not self.stop.is_set():
            if (image := capture.read()[1]) is None:
                capture.release()
                capture = capture if self.stop.wait(_REOPEN_S) else _opened(self.addresses[name])
            elif self.arrived.full():
                self._drop()
            else:
                self.arrived.put((time.monotonic(), name, cv2.cvtColor(image, cv2.COLOR_BGR2RGB)))
        capture.release()


def _opened(address: str) -> cv2.VideoCapture:
    if address.isdecimal():
        return cv2.VideoCapture(int(address))
    limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _TIMEOUT_MS, cv2.CAP_PROP_READ_TIMEOUT_MSEC, _TIMEOUT_MS]
    return cv2.VideoCapture(address, cv2.CAP_FFMPEG, limits)


def is_live(address: str) -> bool:
    return "://" in address or (address.isdecimal() and not Path(address).exists())
