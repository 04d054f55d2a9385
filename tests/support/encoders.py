"""Encode arrays and tables in the file formats that datasets use."""

import gzip
import io
import struct
import tarfile

import numpy as np


def encode_idx(array, type_code=8, dtype="u1"):
    header = struct.pack(f">4B{array.ndim}I", 0, 0, type_code, array.ndim, *array.shape)
    return header + array.astype(dtype).tobytes()


def format_table(rows, separator=",", end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in rows)


def encode_npz(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def encode_tar(files):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return gzip.compress(file.getvalue(), mtime=0)


def encode_npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()
