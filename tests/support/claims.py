"""Utilities that compare a lesson step's claims with the engine's results."""

import re
from urllib.parse import parse_qsl, urlsplit

import numpy as np

from core.teaching.course.page_values import PlaygroundValues
from core.teaching.experiments import EXPERIMENTS
from core.teaching.playground.learning import PlaygroundTrainer
from core.teaching.playground.setup import Setup
from tests.support.lessons import STEPS
from tests.support.training import train_variant_models

SEEDS = range(3)


def get_correct_choice(step):
    return STEPS[step].question.correct_answer


def is_nearest_choice_correct(step, measured):
    """Return whether the choice numerically nearest to `measured` is the correct one."""
    choices = STEPS[step].question.choices
    numbers = {x: float(re.search(r"[\d.]+", x.replace(",", ""))[0]) for x in choices}
    return min(numbers, key=lambda choice: abs(numbers[choice] - measured)) == get_correct_choice(
        step
    )


def contains_phrases(step, *phrases):
    """Return whether the step's text, explanation and feedback contain all `phrases`."""
    step = STEPS[step]
    replies = step.question.replies.values() if step.question else ()
    step_text = " ".join([step.text, step.explanation, *replies]).replace("\n", " ")
    return all(phrase in step_text for phrase in phrases)


def get_experiment_title(step):
    return STEPS[step].view.settings["experiment"]


def list_phases(step):
    """Return the training phases of the step's experiment, by value and then by seed."""
    title = get_experiment_title(step)
    return [
        [model.card.last_phase for model in train_variant_models(title, value)]
        for (value,) in EXPERIMENTS[title].sweep.combinations
    ]


def compute_accuracies(step):
    """Return the validation accuracies of the step's experiment, as (values, seeds)."""
    return np.array([[phase.validation.accuracy for phase in x] for x in list_phases(step)])


def make_playground_trainer(step, revealed=False, **changes):
    """Create the Playground trainer for `step`, with the answer's settings if `revealed`."""
    url = STEPS[step].answer_url if revealed else STEPS[step].url
    setup = Setup.from_query_params(dict(parse_qsl(urlsplit(url).query)))
    return PlaygroundTrainer(Setup(**setup.model_dump() | changes))


def is_task_solved(step, trainer):
    metrics = trainer.evaluate(trainer.training), trainer.evaluate(trainer.validation)
    values = PlaygroundValues.from_playback(trainer.setup, trainer.epoch, *metrics)
    return STEPS[step].task.is_met(values)
