import pytest

from core.data.mnist import SHAPE, load_mnist
from core.storage.identifiers import generate_id
from core.storage.store import Store
from core.teaching.challenges import CHALLENGES, ChallengeResult
from core.workshop import challenge_entries, leaderboards
from tests.support.workshop import (
    FEW_IMAGES,
    FEWEST_PARAMETERS,
    ONE_EPOCH,
    load_baseline,
    make_scored_model_file,
    replace_phase,
)

PUBLIC_RECORD = 575


@pytest.mark.parametrize("challenge", CHALLENGES.values(), ids=CHALLENGES)
def test_baseline_model_satisfies_challenge_rules(challenge):
    model, digits = load_baseline(challenge), load_mnist().validation
    assert model.card.last_phase.recipe == challenge.baseline_recipe
    assert challenge.find_run_violation(model.card) is None
    scored = model.evaluate(digits.images, digits.labels).accuracy
    assert scored == pytest.approx(challenge.baseline.validation, abs=2e-4)
    assert (
        challenge.starter_recipe.check_trainable(SHAPE, 10)
        and challenge.find_recipe_violation(challenge.starter_recipe) is None
    )


def test_baseline_reaches_98_percent_with_fewer_parameters_than_record():
    assert (
        FEWEST_PARAMETERS.baseline.validation >= 0.98
        and FEWEST_PARAMETERS.baseline.parameters < PUBLIC_RECORD
    )


def test_results_above_target_rank_by_parameter_count():
    ranked = [(500, 0.98, 0), (900, 0.99, 0), (900, 0.985, 1), (800, 0.9799, 1), (10, 0.5, 1)]
    results = [ChallengeResult(*row) for row in ranked]
    assert sorted(results[2:] + results[1::-1], key=FEWEST_PARAMETERS.get_sort_key) == results
    assert min(results, key=ONE_EPOCH.get_sort_key) == results[1]


@pytest.mark.parametrize(
    "challenge, settings, reason",
    [
        (FEWEST_PARAMETERS, {"train_size": 55_000}, "50,000"),
        (FEWEST_PARAMETERS, {"validation_size": 20}, "Validation size"),
        (FEWEST_PARAMETERS, {"test_size": 0}, "Test size"),
        (FEW_IMAGES, {"train_size": 501}, "500"),
        (FEW_IMAGES, {"train_size": None}, "500"),
        (ONE_EPOCH, {"epochs": 2}, "Epochs"),
    ],
)
def test_run_violating_rules_is_ineligible(challenge, settings, reason):
    metadata = replace_phase(
        load_baseline(challenge), recipe=challenge.baseline_recipe.replace(**settings)
    ).card
    assert reason in challenge.find_run_violation(metadata)


def test_custom_dataset_and_fine_tuned_runs_are_ineligible():
    model = load_baseline(FEWEST_PARAMETERS)
    for other in {"data": "split again"}, {"fingerprint": "other"}:
        assert "MNIST" in FEWEST_PARAMETERS.find_run_violation(replace_phase(model, **other).card)
    two_phase_metadata = model.card.model_copy(update={"stages": model.card.stages * 2})
    assert "random weights" in FEWEST_PARAMETERS.find_run_violation(two_phase_metadata)


def test_uploaded_model_is_ineligible_regardless_of_metadata(join_room):
    store = join_room("a").store
    store.runs.rename_run(store.runs.upload_run(make_scored_model_file(1.0)), "renamed")
    leaderboards.enter_challenge(join_room("a"), FEWEST_PARAMETERS)
    assert (
        challenge_entries.find_best_result(store, FEWEST_PARAMETERS),
        leaderboards.compute_leaderboard(FEWEST_PARAMETERS),
    ) == (None, [])
    store.runs.add_trained_run(make_scored_model_file(0.9), run := generate_id())
    store.runs.rename_run(run, "renamed too")
    assert challenge_entries.find_best_result(store, FEWEST_PARAMETERS).validation == 0.9


def test_leaderboard_ranks_by_validation_and_reveals_test_at_end(join_room, presenter):
    def add_scored_run(token, *scores, challenge=FEWEST_PARAMETERS):
        Store.from_token(token).runs.add_trained_run(
            make_scored_model_file(*scores, challenge), run := generate_id()
        )
        leaderboards.update_learner_entries(join_room(token))
        return run

    def get_standings():
        names = {join_room(token).id: token for token in "abc"}
        rows = leaderboards.compute_leaderboard(ONE_EPOCH)
        return [(x.rank, names[x.learner.id], x.validation, x.test, x.test_rank) for x in rows]

    for token in "ab":
        leaderboards.enter_challenge(join_room(token), ONE_EPOCH)
    best = add_scored_run("a", 0.97, 0.95, challenge=ONE_EPOCH)
    Store.from_token("a").runs.delete_run(best)
    add_scored_run("a", 0.96, 0.99, challenge=ONE_EPOCH)
    add_scored_run("b", 0.96, 0.96, challenge=ONE_EPOCH)
    add_scored_run("b", 0.99, 0.99)  # Over many epochs.
    add_scored_run("c", 0.99, 0.99, challenge=ONE_EPOCH)  # This learner has not entered.
    assert get_standings() == [(1, "a", 0.97, None, None), (2, "b", 0.96, None, None)]
    assert b"0.95" not in presenter.export_csv()

    presenter.end_challenge(ONE_EPOCH)
    add_scored_run("b", 0.98, 0.98, challenge=ONE_EPOCH)
    assert get_standings() == [(1, "a", 0.97, 0.95, 2), (2, "b", 0.96, 0.96, 1)]
    assert b"0.95" in presenter.export_csv()
