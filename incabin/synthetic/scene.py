"""One seeded person in one cabin: the scene that both kinds of recording are taken of."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from incabin.synthetic.belt import Belt
from incabin.synthetic.body import Body, Person
from incabin.synthetic.cabin import Appearance, Cabin
from incabin.synthetic.camera import Camera, View
from incabin.synthetic.sensors import Exposure
from incabin.synthetic.shapes import Capsule


@dataclass(frozen=True)
class Scene:
    person: Person
    look: Appearance
    cabin: Cabin
    _empty_views: dict[bytes, View] = field(default_factory=dict)

    @classmethod
    def draw(cls, rng: np.random.Generator, outboard: int, *, driver: bool) -> Scene:
        person = Person.draw(rng)
        return cls(person, Appearance.draw(rng), Cabin(person, outboard, driver))

    def expose(
        self, camera: Camera, body: Body | None, belt: Belt | None, extras: Sequence[Capsule] = ()
    ) -> Exposure:
        if (place := camera.position.tobytes()) not in self._empty_views:
            self._empty_views[place] = camera.cast(self.cabin.capsules())
        capsules = [*(body.capsules if body else []), *([belt.free_span()] if belt else []), *extras]
        view = camera.cast(capsules, self._empty_views[place], times=len(body.torso.origin) if body else 1)
        return Exposure(camera, view, self.look, body, belt)
