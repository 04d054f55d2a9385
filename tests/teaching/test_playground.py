import base64
import json
import zlib

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import log_expit

from core.common.errors import LabError
from core.teaching.playground import playback
from core.teaching.playground.learning import PlaygroundTrainer
from core.teaching.playground.playback import ChunkRequest, compute_chunk
from core.teaching.playground.points import GENERATORS, PLANE_EXTENT
from core.teaching.playground.setup import EXAMPLES, Setup

SEEDS = range(3)


def make_example_trainer(name, seed=None):
    return PlaygroundTrainer(Setup(**EXAMPLES[name] | ({} if seed is None else {"seed": seed})))


def decode_floats(text):
    return np.frombuffer(base64.b64decode(text), np.float32)


@pytest.mark.parametrize(
    "name, epochs, low, high",
    [
        ("A ring round a disc", 100, 0.97, 1),
        ("One neuron", 30, 0.85, 1),
        ("One neuron fails at XOR", 100, 0.3, 0.7),
        ("A hidden layer solves XOR", 150, 0.88, 1),
        ("No activation, no bend", 50, 0.3, 0.7),
        ("Better inputs", 30, 0.97, 1),
        ("Spirals", 300, 0.95, 1),
    ],
)
def test_example_reaches_expected_accuracy(name, epochs, low, high):
    for seed in SEEDS:
        trainer = make_example_trainer(name, seed).train(epochs)
        assert low <= trainer.evaluate(trainer.validation).accuracy <= high


def test_high_learning_rate_oscillates_and_higher_diverges():
    stable, unstable = (
        make_example_trainer(name).train(100) for name in ("One neuron", "Too large a rate")
    )
    assert np.abs(stable.trajectory[-1] - stable.trajectory[-2]).max() < 0.01
    assert np.abs(unstable.trajectory[-1] - unstable.trajectory[-2]).max() > 1
    assert unstable.evaluate(unstable.training).loss > stable.evaluate(stable.training).loss + 0.05
    for seed in SEEDS:
        assert make_example_trainer("Far too large a rate", seed).train(60).has_diverged


def test_overfitting_lowers_training_loss_and_raises_validation_loss():
    trainer = make_example_trainer("Overfitting").train(10)
    early = trainer.evaluate(trainer.validation).loss
    assert trainer.train(200).evaluate(trainer.training).loss < 0.02
    assert trainer.evaluate(trainer.validation).loss > 2 * early


@pytest.mark.parametrize("data", ["xor", "hills"])
@pytest.mark.parametrize("penalty", ["none", "l1", "l2"])
def test_update_matches_numerical_gradient(data, penalty):
    trainer = PlaygroundTrainer(Setup(data=data, layers=(3,), batch="all", rate=1, penalty=penalty))
    (x, y), before = trainer.training, trainer.network.weights.astype(float)

    def compute_loss(p):
        z = p[9:12] @ np.tanh(p[:6].reshape(3, 2) @ x + p[6:9, None]) + p[12]
        weights = np.r_[p[:6], p[9:12]]
        penalty_value = {"none": 0, "l1": np.abs(weights).sum(), "l2": weights @ weights / 2}[
            penalty
        ]
        return (
            np.mean((z - y) ** 2 / 2 if data == "hills" else -log_expit(y * z))
            + 0.01 * penalty_value
        )

    if penalty == "none":
        assert trainer.evaluate(trainer.training).loss == pytest.approx(
            compute_loss(before), rel=1e-5
        )
    update = before - trainer.train(1).network.weights
    np.testing.assert_allclose(update, approx_fprime(before, compute_loss), atol=1e-5)


@pytest.mark.parametrize("optimiser", ["sgd", "momentum", "adam"])
def test_resuming_from_frame_matches_uninterrupted_training(optimiser):
    setup = Setup(optimiser=optimiser, rate=0.03, own=("o1020",))
    frames = compute_chunk(ChunkRequest(setup=setup))["frames"]
    later = compute_chunk(ChunkRequest(setup=setup, epoch=7, state=frames[7]["state"], frames=13))[
        "frames"
    ]
    assert [frame["state"] for frame in later] == [frame["state"] for frame in frames[7:]]
    assert np.array_equal(
        decode_floats(frames[20]["state"]), PlaygroundTrainer(setup).train(20).serialise_state()
    )


def test_heatmaps_and_loss_surface_match_frame_weights():
    reply = compute_chunk(ChunkRequest(setup=Setup(**EXAMPLES["One neuron"]), frames=5))
    frame, side = reply["frames"][-1], playback.PLANE_SIDE
    first, second, bias, _ = decode_floats(frame["state"])
    changes = np.frombuffer(zlib.decompress(base64.b64decode(reply["pictures"])), np.int8)
    levels = changes.reshape(-1, side, side).sum(axis=0, dtype=np.int8)
    ticks = np.linspace(-PLANE_EXTENT, PLANE_EXTENT, side)
    z = first * ticks + second * ticks[::-1, None] + bias
    np.testing.assert_allclose(
        levels, np.arcsinh(z / frame["unit"]) * playback.SCORE_LEVELS, atol=0.51
    )

    x1, x2, y = np.transpose(reply["training"])
    top_left = -log_expit(y * (frame["reach"] * (x2 - x1) + bias)).mean()
    assert decode_floats(frame["surface"])[0] == pytest.approx(top_left, rel=1e-3)
    assert decode_floats(frame["path"]).tolist() == [first, second]


def test_random_setup_round_trips_through_url_and_has_bounded_chunk():
    rng = np.random.default_rng(0)
    for data in [*GENERATORS] * 3:
        setup = Setup(
            data=data,
            own=("b0099", "o5050")[: rng.integers(3)],
            inputs=tuple(rng.choice(["x2", "x1x2", "sin1"], 2).tolist()),
            layers=tuple(rng.integers(1, 9, rng.integers(7)).tolist()),
            activation=str(rng.choice(["tanh", "relu", "sigmoid", "none"])),
            rate=float(rng.choice([1e-5, 0.1, 100])),
            batch=(1, 7, "all")[rng.integers(3)],
        )
        assert Setup.from_query_params(setup.to_query_params()) == setup
        reply = compute_chunk(ChunkRequest(setup=setup))
        steps = reply["frames"][-1]["epoch"] * PlaygroundTrainer(setup).steps_per_epoch
        assert steps < playback.STEPS_PER_CHUNK + len(reply["training"]) + 1
        assert len(json.dumps(reply, allow_nan=False)) < 600_000


@pytest.mark.parametrize(
    "name, value",
    [
        ("layers", "9"),
        ("layers", "1-1-1-1-1-1-1"),
        ("data", "cats"),
        ("rate", "nan"),
        ("own", "x1"),
    ],
)
def test_invalid_query_parameter_error_includes_its_name(name, value):
    with pytest.raises(LabError, match=name):
        Setup.from_query_params({name: value})


@pytest.mark.parametrize("change", [{"state": "AAAA"}, {"state": "A" * 16}, {"frames": 10**6}])
def test_invalid_request_is_rejected(change):
    with pytest.raises(LabError):
        compute_chunk(ChunkRequest.from_message({"setup": {}} | change))
