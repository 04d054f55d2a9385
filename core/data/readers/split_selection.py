"""Choosing the column of a manifest that holds the splits."""

from pathlib import PurePosixPath

from ...common.errors import LabError
from .ambiguity import NO_TEST_SET, Choice, DatasetAmbiguityError, LoadOptions, format_names
from .manifest import Column, Manifest, Source
from .splits import Split, get_named_splits


def infer_splits(manifest: Manifest, options: LoadOptions) -> tuple[Column | None, list[Split]]:
    """Return the split column, if there is one, and each image's split."""
    columns = [c for c in manifest.columns if not (options.labels and c.has_key(options.labels))]
    candidates = []
    for column in columns:
        names = column.distinct_values
        named = get_named_splits(names)
        if options.test:
            paths = {name: PurePosixPath(name) for name in names}
            tested = {n for n, path in paths.items() if options.test in {n, path.stem, *path.parts}}
            named = (named | dict.fromkeys(tested, "test")) if tested else {}
        if named and (options.test or _is_split_column(column, named, columns)):
            candidates.append(((len(names) - len(named), column.values.count(None)), column, named))
    if candidates:  # Prefer the one with the fewest other names, and then the fewest gaps.
        _, column, named = min(candidates, key=lambda candidate: candidate[0])
        splits = [named.get(value or "", "train") for value in column.values]
        if "train" not in splits:  # With only val and test, the first of them trains.
            first = "validation" if "validation" in splits else "test"
            splits = ["train" if split == first else split for split in splits]
        return column, splits
    if options.test and options.test != NO_TEST_SET:
        raise LabError(
            f'No directory, file or array is called "{options.test}", so it cannot be the test '
            f"set. There are: {format_names(manifest.files)}."
        )
    if manifest.test_candidates and not options.test:
        choices = [Choice("test", n, f"{n} is the test set") for n in manifest.test_candidates]
        choices.append(Choice("test", NO_TEST_SET, "Pool them, and hold out a fraction"))
        raise DatasetAmbiguityError(
            "There are several arrays of images. Is one the test set?", choices
        )
    return None, ["train"] * len(manifest.files)


def describe_splits(split_column: Column, splits: list[Split], labels: Column) -> str:
    """Return a summary of which values of `split_column` are assigned to each split."""
    rows = zip(split_column.values, splits, labels.values, strict=True)
    pairs = dict.fromkeys((name, split) for name, split, label in rows if label)
    titles = {"train": "Training", "validation": "Validation", "test": "Test"}
    lists = {title: format_names(n for n, s in pairs if s == key) for key, title in titles.items()}
    return " ".join(f"{title}: {names}." for title, names in lists.items() if names)


def _is_split_column(column: Column, named: dict[str, Split], columns: list[Column]) -> bool:
    """Return whether the values of `column` are split names rather than class names.

    For example, "train" is a class name in a column that also contains "car" and "plane".
    """
    splits = {named.get(value or "", "train") for value in set(column.values)}
    if column.source == Source.LABEL_FIELD or len(splits) < 2:
        return False
    if not (other_count := len(column.distinct_values) - len(named)):
        return True
    if column.source == Source.CONTAINER:  # Unless each array is a class, and one is called test.
        return not any(c.is_from_paths and get_named_splits(c.distinct_values) for c in columns)
    # Beside train and test there may be an "extra", if the classes are at a deeper level.
    levels = [c for c in columns if c.source == column.source == Source.DIRECTORY]
    is_above_classes = any(c.key > column.key and c.varies_within(column) for c in levels)
    return is_above_classes and other_count <= len(named)
