"""The one check of the chosen labels and splits, before any image is decoded."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from unicodedata import normalize

from ...common.errors import LabError
from ...common.limits import limits
from .ambiguity import Choice, DatasetAmbiguityError, LoadOptions, format_names
from .labelling import DIGIT_CLASS_COUNT, Labelling, get_label_choices
from .manifest import MULTIPLE_LABELS, Column, Manifest, Source
from .raw import check_example_and_class_counts, get_class_key
from .text import NUMBER

MAX_IGNORED_FRACTION = 0.1  # Of the training images, without asking.
MAX_MULTI_LABEL_FRACTION = 0.05
MIN_PLACEHOLDER_COUNT = 10
LIST_SUFFIXES = {".csv", ".tsv", ".jsonl", ".parquet", ".xlsx", ".mat"}
LABEL_FILE_NAME = re.compile(r"(?i)label|annotation|classes|target|^metadata|^y[_.]")
OTHER_FILE_NAME = re.compile(r"(?i)submission|\.(md|pdf|html|py|ipynb)$")
NO_LABEL, NOT_TRAINED = "no label", "a class that training lacks"


def validate_labelling(
    manifest: Manifest, labelling: Labelling, options: LoadOptions
) -> list[str | None]:
    """Return each image's label, or None if it is skipped, which `manifest.skipped` records.

    Raises:
        DatasetAmbiguityError: If data would be left unused, and `options.skip_unused` is false.
        LabError: If the labels are not classes.
    """
    column, splits, alternatives = labelling
    unused = [f"{name} cannot be used. {cause}" for name, cause in manifest.rejected]
    unused += _find_unused_label_files(manifest, column)
    counts = Counter(filter(None, column.values))
    if len(counts) < 2 and (unused or (manifest.arrays and not counts)):
        fallback = (
            f"{format_names(manifest.files)} has no label column or array of labels, so it cannot "
            "be trained on. To label it with a model, use the predict command or the Results page."
        )
        raise LabError([*unused, fallback][0])
    if not column.is_from_paths or len(counts) <= limits.data_classes:
        _check_labels_are_categorical(labelling, counts, options)

    rows = list(zip(column.values, splits, strict=True))
    trained = {get_class_key(label) for label, split in set(rows) if label and split == "train"}
    outliers = {} if column.is_from_paths else _find_outlier_labels(counts)
    causes = {label: NOT_TRAINED for label in counts if get_class_key(label) not in trained}
    causes |= outliers | {MULTIPLE_LABELS: "several labels"}
    check_example_and_class_counts(len(rows), len(trained - set(map(get_class_key, causes))))
    unused += [
        f"{_format_location(manifest, column.values.index(label))} has the stray label "
        f'"{label[:30]}".'
        for label in outliers
    ]
    if untrained := [label for label, cause in causes.items() if cause == NOT_TRAINED]:
        unused.append(
            f"The held-out data has classes that training lacks: {format_names(untrained)}."
        )
    # Some test tables have a label column that is all zeros.
    tested = [label for label, split in rows if label and split == "test"]
    is_constant = set(tested) == {"0"} and len(tested) >= MIN_PLACEHOLDER_COUNT and len(trained) > 2
    if is_constant and not (column.is_from_paths or options.labels):
        unused.append("Every test image has the label 0, which looks like a placeholder.")
        alternatives = [*alternatives, column]
        rows = [(None if split == "test" else label, split) for label, split in rows]
    omitted = [index for index, row in enumerate(rows) if row == (None, "train")]
    if len(omitted) > MAX_IGNORED_FRACTION * splits.count("train"):
        unused.append(
            f"{len(omitted):,} images ({format_names(manifest.files[i] for i in omitted)}) get no "
            f"label from {column.description}."
        )
    if unused and not options.skip_unused:
        skip = Choice("skip_unused", True, f"Skip that, and train on {column.description}")
        raise DatasetAmbiguityError(" ".join(unused[:3]), [*get_label_choices(alternatives), skip])

    reasons = [causes.get(label) if label else NO_LABEL for label, _ in rows]
    manifest.skipped += [*manifest.rejected, *_describe_skipped_images(manifest, reasons)]
    return [None if reason else label for label, reason in zip(column.values, reasons, strict=True)]


def _check_labels_are_categorical(
    labelling: Labelling, counts: Counter[str], options: LoadOptions
) -> None:
    """Raise LabError if the labels are multi-label data, row numbers or measurements."""
    column, _, alternatives = labelling
    if counts[MULTIPLE_LABELS] > MAX_MULTI_LABEL_FRACTION * counts.total():
        text = (
            f"In {column.description}, {counts[MULTIPLE_LABELS]:,} images have several labels. "
            "Multi-label data is not supported: give each image one class."
        )
        choices = get_label_choices(alternatives)
        raise DatasetAmbiguityError(text, choices) if choices else LabError(text)
    is_numeric = column.source == Source.WEAK_FIELD or all(map(NUMBER.fullmatch, counts))
    is_unique = list(counts.values()).count(1) > max(counts.total() / 2, DIGIT_CLASS_COUNT)
    if is_numeric and is_unique and not column.has_key(options.labels):
        raise DatasetAmbiguityError(
            f"Nearly every image has a value of its own in {column.summary}, so those are row "
            "numbers or measurements rather than classes.",
            get_label_choices([*alternatives, column]),
        )


def _find_outlier_labels(counts: Counter[str]) -> dict[str, str]:
    """Find singleton labels that are words among numbers, or typos such as "cat." for "cat"."""
    words = [label for label in counts if not NUMBER.fullmatch(label) and label != MULTIPLE_LABELS]
    is_numeric = sum(counts[word] for word in words) < counts.total() / 10
    common = {get_class_key(word) for word in words if counts[word] > 1 and word[1:]}
    singletons = (word for word in words if counts[word] == 1 and get_class_key(word) not in common)
    stripped = {word: re.sub(r"^\W+|\W+$", "", normalize("NFKC", word)) for word in singletons}
    outliers = (x for x in stripped if is_numeric or get_class_key(stripped[x]) in common)
    return dict.fromkeys(outliers, "a label that is no class")


def _find_unused_label_files(manifest: Manifest, column: Column) -> Iterator[str]:
    """Find unread label files, except those that only repeat the complete class names."""
    is_complete = len(column.distinct_values) > 1 and None not in column.values
    if is_complete and not column.is_from_paths:
        return
    # A class counts as named where it stands alone, rather than in a path.
    names = (re.escape(label).encode(errors="replace") for label in column.distinct_values)
    patterns = [rb"(?<![\w.])" + name + rb"(?![\w/\\.])" for name in names]
    for entry in manifest.other_files:
        is_list = entry.suffix in LIST_SUFFIXES and column.is_from_paths and manifest.image_files
        is_label_file = is_list or LABEL_FILE_NAME.search(entry.path.name)
        if not is_label_file or OTHER_FILE_NAME.search(entry.path.name):
            continue
        content = entry.read()
        may_repeat = is_complete or (len(patterns) > 1 and str(entry.path) in manifest.class_names)
        if not (may_repeat and all(re.search(pattern, content) for pattern in patterns)):
            yield (
                f"{entry.path} does not label these images. A list must be CSV or JSON Lines, "
                "with a column of file names and one of at least two classes."
            )


def _describe_skipped_images(
    manifest: Manifest, reasons: list[str | None]
) -> Iterator[tuple[str, str]]:
    """Yield a (location, reason) for each skipped image file, or each array and reason."""
    groups, sizes = defaultdict(list), Counter(manifest.files)
    for index, reason in enumerate(reasons):
        if reason:
            groups[manifest.files[index], reason].append(index)
    for (file, reason), rows in groups.items():
        if manifest.image_files:
            yield file, f"It has {reason}."
        elif len(rows) == sizes[file] and reason == NO_LABEL:
            yield file, f"Its {len(rows):,} images are unlabelled. A model can predict them."
        else:
            row_ids = format_names(manifest.row_ids[index] for index in rows)
            yield file, f"{len(rows):,} of its {sizes[file]:,} rows have {reason}: {row_ids}."


def _format_location(manifest: Manifest, index: int) -> str:
    file = manifest.files[index]
    return f"Row {manifest.row_ids[index]} of {file}" if manifest.row_ids else file
