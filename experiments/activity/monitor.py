"""`monitor`: watches a recording or live sources, and writes predictions, events and a page."""

import argparse
import logging
import signal
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from experiments.options import positive, positive_number
from incabin.io.errors import UserError, some

if TYPE_CHECKING:
    from incabin.activity.feeds import LiveFeed, RecordedFeed
    from incabin.activity.monitor import Reading

log = logging.getLogger(__name__)

_TIMINGS = {
    "long_s": "a distraction this long raises an alert; 3",
    "accumulated_s": "and so does this much of it; 10",
    "window_s": "within this time; 30",
    "reset_s": "unless attention this long came between; 2",
}


def main(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="RECORDING",
        help="a folder of sources; or SOURCE=X for each, where X is a video, a folder of frames, "
        "a camera's index or a stream",
    )
    parser.add_argument("--model", type=Path, metavar="RUN", required=True)
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="a new or empty folder")
    parser.add_argument("--decide_every", type=positive, default=8, metavar="FRAMES", help="8")
    parser.add_argument(
        "--frame_rate", type=positive_number, metavar="FPS", help="of image folders; by default the model's"
    )
    parser.add_argument(
        "--seconds", type=positive_number, help="watch live sources this long; by default until Ctrl-C"
    )
    parser.add_argument("--video", action="store_true", help="write annotated.mp4, which shows the driver")
    for name, meaning in _TIMINGS.items():
        parser.add_argument(f"--{name}", type=positive_number, metavar="S", help=meaning)
    options = parser.parse_args(arguments)

    from incabin.io.parallel import share_cores_between_stages

    share_cores_between_stages()

    from tqdm import tqdm

    from incabin.activity.events import AlertTimings
    from incabin.activity.feeds import LiveFeed
    from incabin.activity.monitor import Monitor
    from incabin.activity.monitor_log import discard_log, write_log
    from incabin.activity.monitor_page import write_monitor_page
    from incabin.activity.pace import warn_if_unlike_training
    from incabin.io.files import exclusive, visible_names
    from incabin.io.provenance import is_synthetic
    from incabin.runtime.machine import keep_freed_memory

    keep_freed_memory()
    timings = AlertTimings(**{name: value for name in _TIMINGS if (value := getattr(options, name))})
    # The model comes first, or live frames would pile up while it loads.
    monitor = Monitor(options.model, decide_every=options.decide_every, timings=timings)
    feed, place = _feed(options, list(monitor.sources))
    if feed.frame_rate:
        warn_if_unlike_training(feed.frame_rate, monitor.inputs, place)
        monitor.frame_rate = feed.frame_rate
    live = isinstance(feed, LiveFeed)
    with exclusive(options.out):
        # Only a recording can be watched again, so only its unfinished results may be replaced.
        repeatable = options.out / ".unfinished"
        if visible_names(options.out) and not repeatable.exists():
            raise UserError(f"{options.out} is not empty. Name another --out.")
        discard_log(options.out)
        repeatable.unlink(missing_ok=True)
        if not live:
            repeatable.touch()
        with closing(feed.readings(monitor)) as readings:
            shown = (
                _announced(readings)
                if live
                else tqdm(readings, place.name, feed.frames, leave=False, delay=1)
            )
            names = place.parent.name, place.name
            write_log(monitor, shown, options.out, names, feed.first_frame, video=options.video, live=live)
        if monitor.last is None:
            raise UserError("No frame came from any source. Check that they are sending.")
        for problem in feed.problems:
            log.warning("%s", problem)
        page = write_monitor_page(
            options.out, monitor, place.name, feed.problems, synthetic=is_synthetic(place)
        )
        repeatable.unlink(missing_ok=True)
    print(f"The page is {page}")


def _feed(options: argparse.Namespace, sources: list[str]) -> tuple[RecordedFeed | LiveFeed, Path]:
    """What to watch, and a path whose last two parts name its subject and its recording."""
    from incabin.activity.feeds import LiveFeed, RecordedFeed, is_live
    from incabin.activity.layout import Recording, sources_in

    given = options.inputs
    if len(given) == 1 and Path(given[0]).is_dir() and (found := sources_in(Path(given[0]))):
        addresses, place = (
            {name: str(path) for name, path in found.items() if name in sources},
            Path(given[0]).resolve(),
        )
        if not addresses:
            raise UserError(f"{place} has the sources {some(found)}, and the model takes {some(sources)}.")
    else:
        addresses = dict(_named(text, sources) for text in given)
        if all(map(is_live, addresses.values())):
            return LiveFeed(addresses, options.seconds), Path("live/live")
        if lacking := [name for name, address in addresses.items() if not Path(address).exists()]:
            raise UserError(
                f"The recording for {lacking[0]} does not exist. Sources must be all recorded, or all live."
            )
        first = Path(next(iter(addresses.values()))).resolve()
        place = first.with_suffix("") if len(addresses) == 1 and first.is_file() else first.parent
    recording = Recording(place, {name: Path(address) for name, address in addresses.items()})
    return RecordedFeed(recording, sources, options.frame_rate, whole=options.video), place


def _named(text: str, sources: list[str]) -> tuple[str, str]:
    name, _, address = text.partition("=")
    if name in sources and address:
        return name, address
    if len(sources) > 1:
        raise UserError(
            "Name a folder that holds the model's sources, or give each as SOURCE=X. "
            f"They are {some(sources)}."
        )
    return sources[0], text


def _announced(readings: Iterable[Reading]) -> Iterator[Reading]:
    """Prints each change. Ctrl-C ends a live drive in good order, between two readings."""
    interrupted, said = [], None
    handler = signal.signal(signal.SIGINT, lambda *_: interrupted.append(True))
    try:
        for reading in readings:
            words = [
                reading.state,
                *reading.alerts,
                *(f"({name} {fault})" for name, fault in reading.degraded.items()),
            ]
            if words != said:
                print(f"{reading.time_s:8.1f} s ", *(said := words), flush=True)
            yield reading
            if interrupted:
                return
    finally:
        signal.signal(signal.SIGINT, handler)
