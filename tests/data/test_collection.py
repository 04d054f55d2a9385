"""Class collections: concurrent edits, persistence and conversion to a dataset."""

import numpy as np
import pytest

from core.common.errors import LabError
from core.data.assembly import mix_with_mnist
from core.data.collection import DRAWING_SHAPE, PHOTO_SHAPE, Collection, Sample
from core.data.loading import load_data
from core.data.mnist import load_mnist
from core.storage.store import Store


def make_drawings(class_id, start, count=1):
    images = load_mnist().test.images[start : start + count]
    return [Sample.from_images(class_id, image[None]) for image in images]


def make_recording(class_id, seed, frames=6):
    """Return a random recording with `seed` in the first pixel of every frame."""
    images = np.random.default_rng(seed).integers(0, 256, (frames, *PHOTO_SHAPE), np.uint8)
    images[:, 0, 0, 0] = seed
    return Sample.from_images(class_id, images)


def snapshot_collection(collection):
    samples = sorted(
        (s.key, s.card, s.images.shape, s.images.tobytes()) for s in collection.samples
    )
    return list(collection.names.items()), samples, collection.runs


def test_serialization_round_trip_preserves_collection():
    examples = Collection(runs=("1",)).add_class().rename_class(1, "<b>猫</b>")
    examples = examples.add_samples(
        [*make_drawings(0, 0, 2), make_recording(1, 7), *make_drawings(1, 2)]
    )
    for collection in examples, Collection(), Collection({}):
        assert snapshot_collection(
            Collection.from_bytes(collection.to_bytes())
        ) == snapshot_collection(collection)
    assert examples.is_mixed and examples.images.shape == (9, *PHOTO_SHAPE)
    assert examples.images[0, 0, 0].tolist() == [255, 255, 255]


def test_small_photos_retain_size_until_larger_photo_is_added():
    small = Sample.from_images(0, np.full((2, 32, 32, 3), 40, np.uint8))
    assert Collection().add_samples([small]).shape == (32, 32, 3)
    mixed = Collection().add_samples([small, make_recording(1, 7)])
    restored = Collection.from_bytes(mixed.to_bytes())
    assert snapshot_collection(restored) == snapshot_collection(mixed)
    assert restored.images.shape == (8, 128, 128, 3) and (restored.images[:2] == 40).all()


@pytest.mark.parametrize("size", [None, 16])
def test_recording_frames_share_one_split_after_export(size):
    examples = Collection().add_samples([make_recording(seed % 2, seed) for seed in range(12)])
    recordings = [set(part.images[:, 0, 0, 0]) for part in examples.to_dataset().get_splits()]
    assert [len(part) for part in recordings] == [8, 2, 2]
    assert set.union(*recordings) == set(range(12))

    exported = load_data({"mine.npz": examples.export_npz()}, size=size)
    for original, loaded in zip(
        examples.to_dataset().get_splits(), exported.get_splits(), strict=True
    ):
        assert sorted(original.keys[:, 0]) == sorted(loaded.keys[:, 0])


def test_single_recording_is_excluded_from_test_split():
    data = (
        Collection().add_samples([make_recording(0, 0, 30), make_recording(1, 1, 30)]).to_dataset()
    )
    assert [len(part) for part in data.get_splits()] == [60, 0, 0]


def test_drawings_export_and_merge_with_mnist():
    examples = Collection({0: "7", 1: "+", 2: "empty"}).add_samples(
        make_drawings(0, 0, 6) + make_drawings(1, 6, 6)
    )
    data = examples.to_dataset()
    assert (data.classes, data.shape, data.preparation) == (("7", "+"), DRAWING_SHAPE, "digit")
    assert load_data({"mine.npz": examples.export_npz()}).equals(data)
    mixed = mix_with_mnist(data)
    assert mixed.classes == (*"0123456789", "+")
    assert sum(map(len, mixed.get_splits())) == 70_012


def test_adding_duplicate_image_relabels_it():
    assert Collection().add_samples(make_drawings(0, 0)).add_samples(
        make_drawings(1, 0)
    ).labels == ["Class 2"]


def test_undo_restores_each_removal():
    store, examples = Store.from_token("a"), Collection({0: "sun", 1: "fish", 2: "x"}, runs=("1",))
    examples = examples.add_samples(make_drawings(0, 0, 2) + make_drawings(1, 2, 2))
    store.documents.edit_collection(lambda _: examples)
    for removal, expected_count in (
        (lambda c: c.remove_classes_and_samples(keys=[examples.samples[0].key]), 3),
        (lambda c: c.remove_classes_and_samples(cards=[0]), 2),
        (lambda c: c.remove_classes_and_samples(cards=[2]), 4),
        (lambda c: c.clear_visible_contents(examples), 0),
    ):
        removed = store.documents.edit_collection(removal)
        assert len(store.documents.load_collection()) == expected_count and removed.names
        store.documents.edit_collection(
            lambda collection, removed=removed: collection.restore_classes_and_samples(removed)
        )
        assert snapshot_collection(store.documents.load_collection()) == snapshot_collection(
            examples
        )


def test_stale_edit_preserves_newer_changes():
    stale = Collection({0: "sun", 1: "fish"}).add_samples(make_drawings(0, 0) + make_drawings(1, 1))
    current = stale.rename_class(0, "moon").add_samples(make_drawings(0, 2))
    assert current.clear_visible_contents(stale).labels == ["moon"]

    removed = stale.find_removed_contents(rest := stale.remove_classes_and_samples(cards=[0]))
    assert rest.rename_class(1, "Sun").restore_classes_and_samples(removed).labels == [
        "Sun",
        "sun 2",
    ]
    with pytest.raises(LabError, match="has been removed"):
        rest.add_samples(make_drawings(0, 3))


@pytest.mark.parametrize(
    "edit, message",
    [
        (lambda c: c.rename_class(0, " class  2"), "called class 2 already"),
        (lambda c: c.rename_class(0, " "), "needs a name"),
        (lambda c: c.add_class().add_class(), "limit is 3 classes"),
        (lambda c: c.add_samples([make_recording(0, 0)]), "limit is 5 examples"),
        (lambda c: c.add_samples(make_drawings(0, 0, 2)).to_dataset(), "at least two classes"),
    ],
)
def test_invalid_edit_is_rejected(set_limits, edit, message):
    set_limits(class_cards=3, drawings=5)
    with pytest.raises(LabError, match=message):
        edit(Collection())


def test_corrupt_collection_file_is_quarantined():
    store = Store.from_token("a")
    store.documents.edit_collection(lambda collection: collection.add_samples(make_drawings(0, 0)))
    path = store.directory / "drawings.npz"
    path.write_bytes(damaged := path.read_bytes()[:-30])
    store.documents.edit_collection(lambda collection: collection.add_samples(make_drawings(1, 1)))
    assert store.documents.load_collection().labels == ["Class 2"]
    assert [aside.read_bytes() for aside in store.documents.list_corrupt_collections()] == [damaged]
