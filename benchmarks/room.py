"""Load-test a workshop with a presenter and simulated learners on a real server, on loopback.

They join, vote, draw and train. If the learners exceed the queue's capacity, training is skipped.
A tenth disconnect and reconnect, and the server is killed once.
Usage: python -m benchmarks.room [LEARNERS, 100 by default]
"""

import secrets
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from core.common.limits import limits
from core.storage.store import Store
from tests.support import driving
from tests.support.lessons import QUESTIONS

from .common import print_heading, sample_memory, use_data_directory
from .participant import Participant
from .visitor import Visitor

PRESENTER_KEY = secrets.token_hex(8)
STEP = next(step for step in QUESTIONS.values() if step.view.page == "shapes")
DRAWINGS_PER_LEARNER = 4
VOTING_SECONDS = 15
SOFT_FILE_LIMIT = 256  # As on macOS.
SECONDS_PER_ARRIVAL = 0.3


type LearnerAction = Callable[[Participant], list[float]]


def run_concurrently(
    title: str,
    participants: list[Participant],
    action: LearnerAction,
    poll: Callable[[], object] = list,
) -> list[float]:
    """Run `action` for all learners, processing events until all finish. Return sorted times."""
    presenter, *learners = participants
    timestamps, done, failed = list[float](), set[Participant](), threading.Event()

    def is_finished() -> bool:
        return failed.is_set() or len(done) == len(learners)

    def run_learner(learner: Participant) -> None:
        try:
            learner.rerun_seconds = []
            timestamps.extend(action(learner))
            done.add(learner)
            learner.wait_until(is_finished)
        except Exception:
            failed.set()
            raise

    with ThreadPoolExecutor(len(learners)) as pool:
        results = pool.map(run_learner, learners)
        presenter.wait_until(lambda: (poll(), is_finished())[1])
        list(results)
    latencies = [seconds for learner in learners for seconds in learner.rerun_seconds]
    print(f"{title}: pages answer in {format_percentiles(latencies)}", flush=True)
    return sorted(timestamps)


def measure_display_latency(
    title: str, participants: list[Participant], action: LearnerAction, component_key: str
) -> None:
    """Run `action`, and print the delay until the presenter's `component_key` counts each item.

    The nth item sent is considered to have arrived when the displayed count reaches n.
    """
    presenter, arrivals = participants[0], list[float]()

    def record_arrivals() -> int:
        arrivals.extend(
            [time.perf_counter()] * (presenter.read_count(component_key) - len(arrivals))
        )
        return len(arrivals)

    sent = run_concurrently(title, participants, action, record_arrivals)
    presenter.wait_until(lambda: record_arrivals() >= len(sent))
    print(
        f"    on the projector in {format_percentiles(list(np.subtract(arrivals, sent)))}",
        flush=True,
    )


def format_percentiles(seconds: list[float]) -> str:
    """Format the median, 95th percentile, maximum and count of `seconds`."""
    median, p95, maximum = np.percentile(seconds, [50, 95, 100])
    return f"{median:.2f} s (p95 {p95:.2f} s, at most {maximum:.2f} s, of {len(seconds)})"


def join_room(learner: Participant) -> list[float]:
    """Open the room after a staggered delay, and set a nickname."""
    time.sleep(learner.number * SECONDS_PER_ARRIVAL)
    learner.open_page("")
    learner.wait_random_duration(2, 6)
    learner.open_page("room")
    learner.wait_random_duration(2, 6)
    learner.set_widget("nickname", string_value=f"Learner {learner.number}")
    return []


def click_and_timestamp(learner: Participant, key: str) -> float:
    """Click the button `key`, and return the time of the click."""
    pressed_at = time.perf_counter()
    learner.click_button(key)
    return pressed_at


def submit_vote(learner: Participant) -> list[float]:
    """Vote after a random delay, and return the time of the vote."""
    learner.wait_random_duration(0, VOTING_SECONDS)
    return [click_and_timestamp(learner, f"choice-{STEP.id}-{learner.number % 2}")]


def submit_drawings(learner: Participant) -> list[float]:
    """Send drawings to the wall, and return their times. A tenth of learners also reconnect."""
    timestamps = []
    for n in range(DRAWINGS_PER_LEARNER):
        learner.wait_random_duration(3.5, 9)
        stroke = np.cumsum(learner.rng.normal(0, 10, (40, 2)), axis=0).clip(-120, 120) + 160
        timestamps.append(time.perf_counter())
        learner.call_handler("pen-wall", {"stamp": str(n), "strokes": [stroke.tolist()]})
        learner.rerun_seconds.append(time.perf_counter() - timestamps[-1])
        if n == 1 and learner.number % 10 == 1:
            learner.disconnect()
            time.sleep(5)
            learner.reconnect()
    return timestamps


def reconnect_after_delay(learner: Participant) -> list[float]:
    """Reconnect after a random delay."""
    time.sleep(learner.rng.uniform(0, 10))  # Browsers try again at different moments.
    learner.reconnect()
    return []


def enter_challenge(learner: Participant) -> list[float]:
    """Accept the one-epoch challenge, and open Train with quick-cnn."""
    learner.wait_random_duration(0, 20)
    learner.open_page("train?setup=Challenges")
    learner.wait_random_duration(2, 6)
    learner.click_button("take-one-epoch")
    learner.wait_random_duration(2, 6)
    learner.reconnect("train?recipe=quick-cnn&challenge=one-epoch")
    return []


def click_start_button(learner: Participant) -> None:
    """Click Start, and measure the latency until the page reports a queued or started run."""
    started_at = click_and_timestamp(learner, "start-training")
    learner.wait_for_events(
        lambda: (
            "parameters" not in learner.components["cost-of-run"]["markup"]
            or "live-chart" in learner.components
        )
    )
    learner.rerun_seconds[-1] = time.perf_counter() - started_at


def run_training(learner: Participant) -> list[float]:
    """Start a run and wait for it. Return its start and finish times."""
    learner.wait_random_duration(0, 5)
    started_at = time.perf_counter()
    click_start_button(learner)
    learner.wait_until(lambda: "Finished" in learner.text)
    return [started_at, time.perf_counter()]


def broadcast_navigation(participants: list[Participant], path: str) -> None:
    """Send all learners to the page at `path`, and print the command's delivery latency."""

    def send_or_receive_command(learner: Participant) -> list[float]:
        if learner is participants[-1]:  # Everybody else is waiting by now.
            participants[0].click_button("bring")
        return [learner.apply_next_navigation_command()]

    participants[0].open_page(path)
    delays = run_concurrently("Following a call", participants, send_or_receive_command)
    print(f"    the call arrives in {format_percentiles(delays)}", flush=True)


def verify_room_counts(presenter: Participant, expected: dict[str, int]) -> None:
    """Exit with an error unless the presenter's pages show the `expected` counts."""
    presenter.reconnect("room")
    actual = {"names": presenter.components["people"]["markup"].count(">Learner ")}
    presenter.reconnect("room?show=Poll")
    actual["votes"] = presenter.read_count("votes")
    presenter.reconnect("room?show=Wall")
    actual["drawings"] = presenter.read_count("wall-score")
    presenter.reconnect("room?show=Challenge")
    presenter.set_widget("room-challenge", string_value="One look")
    actual["entries"] = len(presenter.components["board-chart"]["traces"][0]["x"])
    print(f"The room has {actual}")
    if actual != expected:
        sys.exit(f"The room lost data: expected {expected}, got {actual}.")


@contextmanager
def run_workshop_server(directory: Path, port: int) -> Iterator[str]:
    """Run a server with a low open-file limit and yield its URL. Print its peak memory on exit."""
    command = "sh", "-c", f'ulimit -S -n {SOFT_FILE_LIMIT}; exec "$@"', "sh", *driving.SHARED_SERVER
    with (
        driving.run_server(directory, command, port=port, presenter_key=PRESENTER_KEY) as (
            url,
            server,
        ),
        sample_memory(server.pid, interval_seconds=2) as memory,
    ):
        first = Visitor(url)  # The presenter opens their link before anybody else comes.
        first.open_page(f"?presenter={PRESENTER_KEY}")
        first.disconnect()
        yield url
        print(f"Peak memory of this server and its workers: {max(memory):.0f} MB", flush=True)
        server.kill()


def main(learner_count: int = 100) -> None:
    print_heading(f"The room: {learner_count} learners")
    port, sent = (
        driving.find_free_port(),
        {
            "names": learner_count,
            "votes": learner_count,
            "drawings": learner_count * DRAWINGS_PER_LEARNER,
        },
    )
    with TemporaryDirectory() as name:
        directory = use_data_directory(name)
        with run_workshop_server(directory, port) as url:
            participants = [Participant(url, number) for number in range(learner_count + 1)]
            presenter, *learners = participants
            presenter.open_page(f"room?presenter={PRESENTER_KEY}")
            run_concurrently("Joining", participants, join_room)
            broadcast_navigation(participants, STEP.url)
            measure_display_latency("Voting", participants, submit_vote, "votes")
            broadcast_navigation(participants, "room?show=Wall")
            measure_display_latency("Drawing", participants, submit_drawings, "wall-score")
        with run_workshop_server(directory, port):
            presenter.reconnect()
            run_concurrently(
                "Coming back after the server was killed", participants, reconnect_after_delay
            )
            verify_room_counts(presenter, sent | {"entries": 0})
            if learner_count > limits.queue_length:
                return
            run_concurrently("Taking a challenge", participants, enter_challenge)
            cpu = time.process_time()
            first, *_, last = run_concurrently("All press Start", participants, run_training)
            metadata_list = [
                metadata
                for x in learners
                for metadata in Store.from_token(x.token).runs.list_runs().values()
                if metadata
            ]
            if {metadata.name for metadata in metadata_list} != {"my quick-cnn"}:
                sys.exit("A learner trained a recipe other than quick-cnn.")
            ideal_seconds = sum(metadata.seconds for metadata in metadata_list) / limits.workers
            print(
                f"    the last is done after {last - first:.1f} s, which is "
                f"{(last - first) / ideal_seconds:.2f} times the summed training time divided by "
                f"{limits.workers} cores\n"
                f"    playing the learners took {time.process_time() - cpu:.1f} s of those cores"
            )
            verify_room_counts(presenter, sent | {"entries": learner_count})
            for participant in participants:
                participant.disconnect()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
