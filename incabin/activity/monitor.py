"""Watches a drive, from frames that are pushed one at a time."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from incabin.activity.events import NO_SIGNAL, Alerts, AlertTimings, Event, EventDetector, calibrated
from incabin.activity.habit import Habit, Whereabouts
from incabin.activity.network import ActivityModel
from incabin.activity.pace import require_whole_steps
from incabin.activity.recent_frames import RecentFrames
from incabin.activity.source_health import BLACK, FROZEN, MISSING, SourceHealth
from incabin.activity.sources import conform
from incabin.io.errors import UserError, some
from incabin.runtime.fast_path import accelerated
from incabin.runtime.machine import best_device, fast_precision

LONGEST_GAP_S = 2
STALE_S = 0.5
"""A source's last frame stands in for it this long, so that a slower camera does not count as missing."""


@dataclass(frozen=True)
class Reading:
    """What the monitor says at one frame. Between two decisions, the last one stands."""

    frame: int
    time_s: float
    decided: bool
    state: str
    """An activity, `unknown` or `no_signal`."""
    probabilities: np.ndarray
    """As `predict` gives them, in the order of the model's classes; NaN with no signal."""
    distraction: float
    """Calibrated and smoothed."""
    degraded: dict[str, str]
    """Each source that is left out, and why."""
    alerts: list[str]
    ended: Event | None
    blind_since_s: float | None = None
    """Where a long stretch with no frame at all came just before."""


class Monitor:
    """Give it each moment's frames with `step`, or frames of any rate with `push`. Images are grey or RGB."""

    def __init__(
        self,
        run: Path | str,
        *,
        frame_rate: float | None = None,
        decide_every: int = 8,
        timings: AlertTimings = AlertTimings(),
    ) -> None:
        self.device = best_device()
        self.model = accelerated(ActivityModel.load(run), self.device, Path(run))
        self.inputs, self.calibration = self.model.spec.inputs, self.model.spec.calibration
        require_whole_steps(decide_every, self.inputs.clip, "decide_every")
        self.frame_rate, self.decide_every = frame_rate or self.inputs.frame_rate, decide_every
        self.sources = {source.name: source for source in self.inputs.sources}
        self._health = {name: SourceHealth(source) for name, source in self.sources.items()}
        self._recent = RecentFrames(self.model, self.device)
        self._habit = Habit(len(self.sources), self.model.encoder.backbones.outline_width, self.calibration)
        self._events, self._alerts = EventDetector(self.inputs.classes, self.calibration), Alerts(timings)
        self._steps, self._next_frame = 0, 0
        self._start_s: float | None = None
        self._held: dict[str, tuple[float, np.ndarray]] = {}
        self.last: Reading | None = None
        self.pictures: dict[str, np.ndarray] = {}
        """Each source's newest frame, as the network takes it."""
        self._warm_up()

    def step(
        self, images: Mapping[str, np.ndarray | None], frame: int | None = None, time_s: float | None = None
    ) -> Reading:
        """The next moment. Where some were skipped, give its number and its time, both counted from 0."""
        frames = {name: self._conformed(name, image) for name, image in images.items() if image is not None}
        return self._step(frames, frame, time_s)

    def push(self, source: str, image: np.ndarray, time_s: float) -> list[Reading]:
        """One frame, timed on a clock that all sources share. Returns the moments that it closes."""
        readings = self.advance(time_s)
        self._held[source] = time_s, self._conformed(source, image)
        return readings

    def advance(self, time_s: float) -> list[Reading]:
        """Let time pass. Call it when no frame comes, or the last state would stand for ever."""
        readings = []
        while self._next_frame < self._frame_at(time_s):
            now_s = (self._start_s or 0) + self._next_frame / self.frame_rate
            fresh = {name: frame for name, (at_s, frame) in self._held.items() if now_s - at_s <= STALE_S}
            readings.append(self._step(fresh))
        return readings

    def skip_to(self, time_s: float) -> None:
        """Go on at this time as if no moment lay between, to catch up with a live source."""
        self._next_frame = max(self._next_frame, self._frame_at(time_s))
        self._held = {
            name: (time_s, frame) for name, (_, frame) in self._held.items() if name not in self._degraded
        }

    def looks_at(self, step: int) -> bool:
        """Whether any clip holds the frames of the moment with this number. Others need not be decoded."""
        clip = self.inputs.clip
        row, between = divmod(step, clip.frame_step)
        return not between and (row < clip.window or row % self._spacing == 0)

    def finish(self) -> Event | None:
        """The event that is still going on."""
        return self._events.finish(self.end_s)

    @property
    def end_s(self) -> float:
        return self.last.time_s + 1 / self.frame_rate if self.last else 0

    @property
    def _degraded(self) -> dict[str, str]:
        return self.last.degraded if self.last else {}

    @property
    def _spacing(self) -> int:
        """Of the rows that clips hold."""
        return math.gcd(self.inputs.clip.stride, self.decide_every // self.inputs.clip.frame_step)

    @torch.inference_mode()
    def _warm_up(self) -> None:
        """The first decision compiles the network for its number of new frames. No camera waits for that."""
        blank = RecentFrames(self.model, self.device)
        for _ in range(self.decide_every // self.inputs.clip.frame_step // self._spacing):
            blank.add([None] * len(self.sources))
        with fast_precision(self.device):
            self.model.decide(blank.features())

    def _frame_at(self, time_s: float) -> int:
        self._start_s = time_s if self._start_s is None else self._start_s
        return round((time_s - self._start_s) * self.frame_rate)

    def _conformed(self, name: str, image: np.ndarray) -> np.ndarray:
        if name not in self.sources:
            raise UserError(f"The model has no source called {name}. It takes {some(self.sources)}.")
        return conform(image, self.sources[name], self.inputs.clip, "A frame")

    def _step(
        self, frames: dict[str, np.ndarray], frame: int | None = None, time_s: float | None = None
    ) -> Reading:
        frame = self._next_frame if frame is None else frame
        time_s, steps = frame / self.frame_rate if time_s is None else time_s, self._steps
        blind_since_s, cut_short = None, None
        if self.last and time_s - self.end_s > LONGEST_GAP_S:
            # Nothing is known of the gap, so no state may reach across it.
            blind_since_s = self.end_s
            cut_short = self._events.step(self.end_s, np.array([np.nan]))
            self._alerts = Alerts(self._alerts.timings)
            self.last = replace(self.last, state=NO_SIGNAL, distraction=np.nan, alerts=[])
        self._next_frame, self._steps, self.pictures = frame + 1, steps + 1, frames
        faults = {}
        if self.looks_at(steps):
            faults = {name: health.fault(frames.get(name), time_s) for name, health in self._health.items()}
            self._recent.add([None if fault else frames[name] for name, fault in faults.items()])
        elif steps % self.inputs.clip.frame_step == 0:
            self._recent.add([frames.get(name) for name in self.sources])
        if self.last and steps % self.decide_every:
            self.last = replace(self.last, frame=frame, time_s=time_s, decided=False, ended=None)
        else:
            self.last = self._decide(frame, time_s, faults)
        return (
            replace(self.last, ended=cut_short, blind_since_s=blind_since_s) if blind_since_s else self.last
        )

    @torch.inference_mode()
    def _decide(self, frame: int, time_s: float, faults: dict[str, str | None]) -> Reading:
        with fast_precision(self.device):
            features = self._recent.features()
            for position, fault in enumerate(faults.values()):
                features.present[0, position] &= fault not in (BLACK, FROZEN)
            probabilities, distances, places, _ = self.model.decide(features)
        answer, *seen = (each[0].cpu().numpy() for each in (probabilities, distances, places))
        novelty, used = self._habit.novelty(time_s, answer, Whereabouts(*seen)), features.present[0].tolist()
        ended = self._events.step(time_s, calibrated(answer, novelty, self.calibration))
        degraded = {
            name: fault or self._degraded.get(name, MISSING)
            for (name, fault), present in zip(faults.items(), used, strict=True)
            if not present
        }
        alerts = self._alerts.step(time_s, self._events.current is not None)
        return Reading(
            frame, time_s, True, self._events.state, answer, self._events.distraction, degraded, alerts, ended
        )
