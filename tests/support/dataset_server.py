"""A loopback server of the named datasets, which has small files in the real formats."""

import gzip
import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from core.data.named_datasets import NAMED_DATASETS
from tests.support.encoders import encode_idx, encode_tar

RNG = np.random.default_rng(0)
GREY, COLOUR = (RNG.integers(256, size=(60, *x), dtype=np.uint8) for x in [(28, 28), (32, 32, 3)])
LABELS = (np.arange(60) % 10).astype(np.uint8)
CIFAR_ARCHIVE = "cifar-10-binary.tar.gz"


def encode_cifar():
    files = {}
    for index in 3, 5, 0, 2, 4, 1:  # The real archive is not sorted either.
        name = "test_batch" if index == 5 else f"data_batch_{index + 1}"
        files[f"cifar-10-batches-bin/{name}.bin"] = b"".join(
            bytes([LABELS[row]]) + b"".join(COLOUR[row, ..., c].tobytes() for c in range(3))
            for row in range(10 * index, 10 * index + 10)
        )
    return encode_tar(files)


FILES = {CIFAR_ARCHIVE: encode_cifar()} | {
    f"{split}-{kind}-ubyte.gz": gzip.compress(encode_idx(array[rows]))
    for split, rows in [("train", slice(50)), ("t10k", slice(50, 60))]
    for kind, array in [("images-idx3", GREY), ("labels-idx1", LABELS)]
}


class FileHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested_paths.append(self.path)
        content, fault = FILES[self.path[1:]], self.server.fault
        self.send_response(404 if fault == "missing" else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write({"cut off": content[:999], "corrupt": content[::-1]}.get(fault, content))

    def log_message(self, *_):
        pass


@contextmanager
def serve_datasets(monkeypatch):
    """Redirect every named dataset's download to a loopback server, and yield that server."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), FileHandler) as server:
        server.requested_paths, server.fault = [], None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for name, source in NAMED_DATASETS.items():
            files = tuple(
                x._replace(
                    md5=hashlib.md5(FILES[x.name]).hexdigest(), size_bytes=len(FILES[x.name])
                )
                for x in source.files
            )
            url = f"http://127.0.0.1:{server.server_port}/"
            local_source = source._replace(base_url=url, files=files, validation_size=10)
            monkeypatch.setitem(NAMED_DATASETS, name, local_source)
        yield server
        server.shutdown()
