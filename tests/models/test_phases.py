"""Settings are reported as each phase really ran."""

import pytest

import core
from core.jobs.planning import plan_continuation
from core.models.explain import describe_comparability
from core.models.tables import describe_settings, find_differing_settings, list_phases
from core.storage.store import Store
from core.training.task import Task
from core.training.trainer import Trainer
from core.training.training_phase import finish_training, train
from tests.support.helpers import TINY_RECIPE
from tests.support.reports import ReportParser
from tests.support.stored_runs import make_model, make_run_id

RECIPE = TINY_RECIPE.replace(rate=0.006, epochs=3, train_size=128, batch_size=64)


def train_until_epoch(trainer, epoch):
    while trainer.epoch < epoch:
        next(trainer)
    return trainer


@pytest.fixture
def continued_run():
    """Train 3 epochs with a learning rate change, then continue training.

    Return the store and the metadata of both models.
    """
    store, trainer = (
        Store.from_token(""),
        train_until_epoch(Trainer(Task.from_recipe(RECIPE, core.mnist())), 1),
    )
    trainer.set_learning_rate(0.002)
    base = finish_training(train_until_epoch(trainer, 3), "base")
    recipe = (
        plan_continuation(store, store.runs.add_run(base.to_bytes(), make_run_id(1))).runs[0].recipe
    )
    continued = train(recipe, name="continued", base=base)
    store.runs.add_run(continued.to_bytes())
    return store, base.card, continued.card


def test_continued_run_lists_each_phase_and_base_model(continued_run):
    store, base, continued = continued_run
    assert [[*row.values()][:-1] for row in list_phases(continued, store.runs.list_runs())] == [
        ["1", "random weights", "MNIST", "3", "0.006 → 0.002 at epoch 1"],
        ["2", "base", "MNIST", "3", "0.002"],
    ]
    assert find_differing_settings([base, continued], store.runs.list_runs()) == {
        "started from": ["random weights", "base"],
        "rate": ["0.006 → 0.002 at epoch 1", "0.006 → 0.002 at epoch 1, then 0.002"],
        "epochs": ["3", "6 in all: 3, then 3"],
        "seed": ["0", "0, then 1"],
    }


def test_report_lists_each_phase_and_current_base_name(continued_run):
    store, _, _ = continued_run
    store.runs.rename_run(make_run_id(1), "renamed")
    text = ReportParser(store).text
    assert "2renamedMNIST30.002" in text
    assert "epochs6 in all: 3, then 3" in text


def test_stopped_run_reports_completed_epochs():
    trainer = Trainer(Task.from_recipe(RECIPE.replace(epochs=50, train_size=640), core.mnist()))
    metadata = finish_training(train_until_epoch(trainer, 2), "stopped").card
    assert describe_settings(metadata, {})["epochs"] == "2 of 50 (stopped)"
    assert list_phases(metadata, {})[0]["Epochs"] == "2 of 50 (stopped)"


def test_missing_base_is_named_from_model_file():
    first_phase = make_model("base").card.last_phase
    second_phase = first_phase.model_copy(update={"base_name": "base", "head": "new"})
    metadata = make_model("tuned", {"stages": (first_phase, second_phase)}).card
    assert (
        describe_settings(metadata, {})["started from"] == "base (not stored here), with a new head"
    )


def test_settings_report_actual_split_sizes():
    metadata = make_model("small", recipe=TINY_RECIPE, train_images=102, validation=None).card
    values = describe_settings(metadata, {})
    assert (values["train size"], values["validation size"]) == ("102", "0")


def test_datasets_differ_by_fingerprint_and_not_by_name():
    def make_metadata(data, fingerprint):
        return make_model("run", data=data, fingerprint=fingerprint).card

    first = make_metadata("shapes.zip", "aaaaaaaa")
    same_name, same_content = (
        make_metadata("shapes.zip", "bbbbbbbb"),
        make_metadata("copy", "aaaaaaaa"),
    )
    metadata_by_id = {"1": same_content, "2": same_name, "3": first}
    assert find_differing_settings([first, same_name], metadata_by_id) == {
        "data": ["shapes.zip (#aaaaaa)", "shapes.zip (#bbbbbb)"]
    }
    assert "different" in describe_comparability(first, same_name)
    assert find_differing_settings([first, same_content], metadata_by_id) == {}
