from collections import Counter

import numpy as np
import pytest

from core.common.errors import LabError
from core.images.warp import warp_images
from core.jobs.planning import plan_job
from core.jobs.scheduler import Scheduler
from core.models.model import load_model
from core.storage.store import Store
from core.workshop import presenter as actions
from core.workshop import wall
from tests.support.helpers import LONG_RUNNING_RECIPE, wait_until


def rotate_digit(image):
    """Rotate `image` by 40 degrees, a slant that is rare in MNIST."""
    return warp_images(image[None], rotation=np.array([40]))[0].round().astype(np.uint8)


def test_requested_digits_are_evenly_distributed(join_room, submit_drawings):
    for n in range(10):
        submit_drawings(join_room(n), 3)
    assert set(Counter(x.digit for x in wall.list_drawings()).values()) == {3}
    submit_drawings(join_room(0), 7)
    assert sorted(x.digit for x in wall.list_learner_drawings(join_room(0))) == list(range(10))


def test_drawing_quota_and_rate_limit_are_enforced(join_room, submit_drawings, set_limits):
    set_limits(wall_drawings=3, wall_drawings_per_minute=2)
    with pytest.raises(LabError, match="a minute"):
        submit_drawings(join_room("a"), 3)
    set_limits(wall_drawings_per_minute=30)
    with pytest.raises(LabError, match="sent 3"):
        submit_drawings(join_room("a"), 2)
    with pytest.raises(LabError, match="Write the digit"):
        wall.submit_drawing(join_room("b"), 1, np.zeros((28, 28)))
    for _ in range(2):
        wall.submit_drawing(join_room("b"), 1, np.eye(28) * 255)
    assert len(wall.list_drawings()) == 4


def test_hidden_and_withdrawn_drawings_are_not_listed(join_room, submit_drawings, presenter):
    a, b = join_room("a"), join_room("b")
    submit_drawings(a, 2), submit_drawings(b, 1)

    def get_visible_ids():
        return [drawing.id for drawing in wall.list_drawings()]

    presenter.hide_drawing(1)
    wall.delete_drawing(a, 1)  # It is hidden.
    wall.delete_drawing(a, 3)  # It is somebody else's.
    assert get_visible_ids() == [2, 3]
    presenter.hide_learner_drawings(a.number)
    submit_drawings(a, 1)
    assert get_visible_ids() == [3]
    presenter.unhide_learner_drawings(a.number)
    wall.delete_drawing(a, 2)
    assert get_visible_ids() == [1, 3, 4]


def test_wall_predictions_match_model_accuracy(join_room, submit_drawings):
    model = load_model("mlp-128-64")
    for _ in range(2):  # The second time, half of the predictions are cached.
        submit_drawings(join_room("a"), 10, rotate_digit)
        drawings = wall.list_drawings()
        scored = model.evaluate([x.image for x in drawings], [x.digit for x in drawings])
        correct_count, total_count = wall.count_correct_predictions(
            wall.classify_drawings(model, drawings)
        )
        assert correct_count / total_count == scored.accuracy < 1


def test_writer_split_is_disjoint_and_stable(join_room, submit_drawings, presenter):
    submit_drawings(join_room(0), 10)
    with pytest.raises(LabError, match="another writer"):
        wall.build_dataset()
    for n in range(1, 8):
        submit_drawings(join_room(n), 5)

    def get_writers_by_split():
        owner = {drawing.pixels: drawing.learner for drawing in wall.list_drawings()}
        data = wall.build_dataset()
        return [{owner[x.tobytes()] for x in part.images} for part in (data.pool, data.test)]

    train, test = get_writers_by_split()
    assert (len(train), len(test), len(train | test)) == (5, 3, 8)
    presenter.hide_learner_drawings(join_room(0).number)
    assert get_writers_by_split() == [train - {join_room(0).number}, test]


def test_presenter_trains_on_drawings_and_stops_learner_job(
    join_room, submit_drawings, presenter, set_limits
):
    set_limits(workers=1)
    for n in range(14):
        submit_drawings(join_room(n), 10, rotate_digit)
    scheduler, store = Scheduler(), Store.from_token(presenter.token)
    scheduler.presenters.add(store)
    try:
        presenter.fine_tune_on_drawings(scheduler, "mlp-128-64")
        wait_until(lambda: not scheduler.has_active_job(store))
        scheduler.submit_job(job := plan_job(join_room(0).store, "mine", LONG_RUNNING_RECIPE))
        wait_until(lambda: job.seconds)
        presenter.stop_job(scheduler, job.id)
        wait_until(lambda: not job.active)
    finally:
        scheduler.close()
    assert (join_room(0).notice, join_room(1).notice) == (actions.STOPPED_NOTICE, "")
    assert len(join_room(0).store.runs.list_runs()) == 1

    ((run, metadata),) = store.runs.list_runs().items()
    assert metadata.last_phase.test.count == 50
    assert metadata.last_phase.test.accuracy > metadata.last_phase.test_before.accuracy + 0.15
    assert store.runs.is_trained_locally(run)
    _, total_count = wall.count_correct_predictions(
        wall.classify_drawings(store.runs.load_run(run), wall.list_drawings())
    )
    assert total_count == 140 - metadata.last_phase.train_images == 50
    presenter.clear_room()
    assert (store.datasets.list_datasets(include_deleted=True), store.runs.list_runs()) == ({}, {})
