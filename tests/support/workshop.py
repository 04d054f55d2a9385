"""Challenge entries and poll answers for tests of the workshop."""

from dataclasses import replace

from core.models.metadata import Metrics
from core.models.model import SUFFIX, load_model
from core.teaching.challenges import BASELINE_DIRECTORY, CHALLENGES
from core.teaching.progress import CourseProgress
from pages.server.services import get_services
from tests.support.lessons import QUESTIONS

FEWEST_PARAMETERS, FEW_IMAGES, ONE_EPOCH = CHALLENGES.values()
STEP = next(step for step in QUESTIONS.values() if not step.task)
CHOICES = list(STEP.question.choices)


def load_baseline(challenge):
    return load_model(BASELINE_DIRECTORY / f"{challenge.name}{SUFFIX}")


def replace_phase(model, **phase_fields):
    stages = (model.card.last_phase.model_copy(update=phase_fields),)
    return replace(model, card=model.card.model_copy(update={"stages": stages}))


def make_scored_model_file(validation, test=0.9, challenge=FEWEST_PARAMETERS):
    """Serialize the baseline of `challenge` with these `validation` and `test` accuracies."""
    validation, test = (Metrics(loss=0, accuracy=x, count=10_000) for x in (validation, test))
    return replace_phase(load_baseline(challenge), validation=validation, test=test).to_bytes()


def submit_answer(learner, choice):
    with CourseProgress.edit_file(learner.store.directory) as progress:
        progress.open_step(STEP)
        progress.record_answer(STEP, choice)


def collect_updates(app):
    """Return the updates that the tab's long poll would now deliver."""
    get_services().room.refresh_snapshot()
    tab = app.session_state["tab"]
    for watcher in tab.watchers.values():
        watcher.due_at = 0
    events = tab.collect_events(0)["events"]
    return {key: data for event in events for key, data in event["updates"].items()}


def call_handler(app, name, **payload):
    """Run the tab's handler `name` with `payload`, as its route does."""
    handler = app.session_state["tab"].handlers[name]
    return handler.function(handler.schema.validate_python(payload))
