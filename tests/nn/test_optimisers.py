import numpy as np
import pytest

from core.nn.fast.optimisers import OPTIMISERS as FAST
from core.nn.optimisers import OPTIMISERS
from core.nn.schedules import SCHEDULES


@pytest.mark.parametrize("name", OPTIMISERS)
@pytest.mark.parametrize("decay", [0, 0.1])
@pytest.mark.parametrize("family", [OPTIMISERS, FAST])
def test_optimiser_steps_match_textbook_equations(family, name, decay):
    rng = np.random.default_rng(0)
    w = rng.normal(size=5)
    optimiser, v, m, s = family[name](w.copy(), 0.8, decay), 0, 0, 0
    for t in range(1, 70):
        g = rng.normal(size=5)
        optimiser.step(g.copy(), 0.05)
        if name == "adam":
            m, s = 0.8 * m + 0.2 * g, 0.99 * s + 0.01 * g * g
            w -= 0.05 * (decay * w + m / (1 - 0.8**t) / (np.sqrt(s / (1 - 0.99**t)) + 1e-8))
        elif name == "rmsprop":  # As in the documentation of torch.optim.RMSprop.
            g += decay * w
            s = 0.99 * s + 0.01 * g * g
            w -= 0.05 * g / (np.sqrt(s) + 1e-8)
        else:
            g += decay * w
            v = 0.8 * v + g
            w -= 0.05 * {"sgd": g, "momentum": v, "nesterov": g + 0.8 * v}[name]
    np.testing.assert_allclose(optimiser.weights, w)


@pytest.mark.parametrize("kind", [*OPTIMISERS.values(), *FAST.values()])
def test_restored_optimiser_resumes_exactly(kind):
    gradients = np.random.default_rng(0).normal(size=(80, 5))
    uninterrupted, resumed = kind(np.ones(5), 0.8, 0.1), kind(np.zeros(5), 0.8, 0.1)
    for gradient in gradients[:30]:
        uninterrupted.step(gradient.copy(), 0.05)
    state, resumed.weights[:] = uninterrupted.get_state(), uninterrupted.weights
    for optimiser in uninterrupted, resumed:
        for gradient in gradients[30:]:
            optimiser.step(gradient.copy(), 0.05)
        if optimiser is uninterrupted:
            resumed.load_state(state)
    np.testing.assert_array_equal(resumed.weights, uninterrupted.weights)


@pytest.mark.parametrize(
    "name, expected",
    [
        ("constant", [1, 1, 1, 1]),
        ("one_cycle", [0, 1, 0.5 / 0.85, 0]),
        ("step", [1, 1, 0.1, 0.01]),
        ("cosine", [1, 0.9455, 0.5, 0]),
    ],
)
def test_schedule_returns_expected_multipliers(name, expected):
    assert [SCHEDULES[name](done) for done in (0, 0.15, 0.5, 1)] == pytest.approx(
        expected, abs=1e-4
    )
