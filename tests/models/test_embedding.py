import numpy as np
import pytest
import scipy

from core.common.errors import LabError
from core.common.limits import limits
from core.data.mnist import load_mnist
from core.models.embedding import pca, tsne
from core.models.embedding.layer_embedding import sketch_features
from core.models.model import load_model

DIGITS, NEW_DIGITS = load_mnist().train[:300], load_mnist().validation[:60]
MODEL = load_model("quick-cnn")


def list_neighbours(points, count):
    distances = scipy.spatial.distance.cdist(points, points)
    return distances.argsort(axis=1)[:, 1 : count + 1]


@pytest.fixture(scope="module")
def tsne_embedding():
    return MODEL.compute_embedding(DIGITS.images, method="tsne")


@pytest.mark.parametrize("layer", [None, "Input", 7, 12])
def test_pca_matches_scipy_svd(layer):
    features = MODEL.extract_features(DIGITS.images, layer).astype(float)
    mean = features.mean(axis=0)
    _, singular_values, directions = scipy.linalg.svd(features - mean, full_matrices=False)
    expected = (features - mean) @ directions[:2].T
    embedding = MODEL.compute_embedding(DIGITS.images, layer)
    signs, tolerance = np.sign(np.vecdot(expected.T, embedding.positions.T)), 2e-3 * expected.std()
    assert embedding.positions == pytest.approx(signs * expected, abs=tolerance)
    variances = singular_values**2
    assert embedding.explained_variance == pytest.approx(variances[:2] / variances.sum(), rel=1e-4)

    new_features = MODEL.extract_features(NEW_DIGITS.images, layer)
    positions, neighbours, distances = embedding.locate_images(NEW_DIGITS.images)
    expected = (new_features - mean) @ directions[:2].T
    assert positions == pytest.approx(signs * expected, abs=tolerance)
    expected_distances, expected_neighbours = scipy.spatial.KDTree(features).query(new_features, 8)
    assert distances == pytest.approx(expected_distances, rel=1e-3)
    assert np.mean(neighbours == expected_neighbours) > 0.99  # Rounding can swap a tie.


@pytest.mark.parametrize("shape", [(2, 1), (2, 50), (30, 1), (30, 50), (50, 30)])
def test_second_component_of_collinear_features_is_zero(shape):
    rng = np.random.default_rng(0)
    centred, _ = pca.centre_features(np.outer(rng.normal(size=shape[0]), rng.normal(size=shape[1])))
    directions, explained_variance = pca.compute_principal_components(centred)
    assert explained_variance == pytest.approx([1, 0], abs=1e-5)
    assert np.linalg.norm(directions, axis=0) == pytest.approx([1, 0])


@pytest.mark.parametrize("seed", range(4))
def test_alignment_matches_scipy_procrustes(seed):
    positions, reference = np.random.default_rng(seed).normal(size=(2, 40, 2))
    rotation, _ = scipy.linalg.orthogonal_procrustes(positions, reference)
    assert pca.align_positions(positions, reference) == pytest.approx(positions @ rotation)


def test_affinities_are_gaussian_with_requested_perplexity():
    centred, _ = pca.centre_features(DIGITS.images[:80].reshape(80, -1))
    affinities = tsne.compute_conditional_affinities(centred, 10)
    assert affinities.sum(axis=1) == pytest.approx(1, abs=1e-5) and not affinities.trace()
    assert np.exp(scipy.stats.entropy(affinities, axis=1)) == pytest.approx(10, rel=1e-3)
    nearest = list_neighbours(centred, 30)[0]
    squared_distances = np.square(centred[nearest] - centred[0]).sum(axis=1)
    correlation = np.corrcoef(squared_distances, np.log(affinities[0, nearest]))[0, 1]
    assert correlation == pytest.approx(-1, abs=1e-5)


def test_tsne_gradient_matches_finite_differences(monkeypatch):
    monkeypatch.setattr(tsne, "BLOCK_VALUE_COUNT", 60)  # Blocks of 5, 5 and 2 rows.
    rng = np.random.default_rng(0)
    positions, pair_affinities = rng.normal(size=(12, 2)), rng.dirichlet(np.ones(66))

    def compute_divergence(flat):
        kernel = 1 / (1 + scipy.spatial.distance.pdist(flat.reshape(-1, 2), "sqeuclidean"))
        return scipy.stats.entropy(pair_affinities, kernel)

    affinities = scipy.spatial.distance.squareform(pair_affinities) / 2
    assert tsne.compute_gradient(affinities, positions).ravel() == pytest.approx(
        scipy.optimize.approx_fprime(positions.ravel(), compute_divergence), abs=1e-6
    )


def test_tsne_preserves_more_neighbours_than_pca(tsne_embedding):
    expected = list_neighbours(MODEL.extract_features(DIGITS.images), 10)
    tsne_recall, pca_recall = (
        (list_neighbours(x.positions, 10)[:, :, None] == expected[:, None]).any(axis=2).mean()
        for x in (tsne_embedding, MODEL.compute_embedding(DIGITS.images))
    )
    assert tsne_recall > 0.7 > 0.5 > pca_recall
    assert tsne_embedding.explained_variance is None


def test_tsne_depends_only_on_seed():
    first, repeated, other = (
        MODEL.compute_embedding(DIGITS.images[:20], method="tsne", seed=seed).positions
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, repeated) and not np.allclose(first, other)


def test_new_images_are_located_in_tsne_cluster_of_their_class(tsne_embedding):
    positions = tsne_embedding.locate_images(NEW_DIGITS.images).positions
    _, nearest = scipy.spatial.KDTree(tsne_embedding.positions).query(positions)
    assert np.mean(DIGITS.labels[nearest] == NEW_DIGITS.labels) > 0.9
    embedded = tsne_embedding.locate_images(DIGITS.images[:5]).positions
    assert embedded == pytest.approx(tsne_embedding.positions[:5], abs=1e-3)


def test_position_between_two_clusters_joins_the_nearer_majority():
    positions = np.array([[0, 0], [1, 0], [0, 1], [100, 0], [101, 0]], float)
    assert np.linalg.norm(tsne.interpolate_position(positions, np.ones(5))) < 2


@pytest.mark.parametrize("method", ["pca", "tsne"])
@pytest.mark.parametrize("indices", [[0, 1], [0, 0, 0, 0]])
def test_two_or_identical_images_have_finite_positions(method, indices):
    embedding = MODEL.compute_embedding(DIGITS.images[indices], method=method)
    assert np.isfinite(embedding.positions).all()
    assert np.isfinite(embedding.locate_images(DIGITS.images[:3]).positions).all()


def test_sketch_preserves_distances():
    features = load_model("cnn-20-50").extract_features(DIGITS.images[:30], 1)
    sketch = sketch_features(features, 4999)
    assert sketch.shape == (30, 4999) and features.shape == (30, 11_520)
    distances = scipy.spatial.distance.pdist
    assert distances(sketch) == pytest.approx(distances(features), rel=0.04)


@pytest.mark.parametrize(
    "image_count, settings, message",
    [
        (1, {}, "at least 2 images, got 1"),
        (3, {"method": "umap"}, "method must be .* got 'umap'"),
        (3, {"seed": -1}, "seed must be .* got -1"),
        (3, {"layer": 99}, "layer must be .* got 99"),
        (limits.tsne_images + 1, {"method": "tsne"}, "DIGIT_LAB_TSNE_IMAGES"),
    ],
)
def test_invalid_settings_are_refused(image_count, settings, message):
    with pytest.raises(LabError, match=message):
        MODEL.compute_embedding(load_mnist().train.images[:image_count], **settings)
