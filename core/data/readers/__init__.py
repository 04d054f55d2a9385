"""Readers for users' datasets.

Loading has two steps and a check:

1. `image_files` or `arrays` describes the files as a `Manifest`, which has one row for each image
   and one column for each possible source of labels or splits.
2. `labelling` chooses the label column and the split column.
3. `validation` checks the outcome, and asks or refuses if it is implausible.
"""
