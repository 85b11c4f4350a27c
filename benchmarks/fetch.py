"""Put kubernetes.core, which the baselines need, into the cache. PyPI has it only inside the package `ansible`."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from tests.lab.fetch import _once
from tests.lab.paths import CACHE

COLLECTIONS = CACHE / "baseline-collections"


def _download(folder, names):
    with tempfile.TemporaryDirectory(dir=CACHE) as wheels:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-cache-dir", "--no-deps", "--dest", wheels]
        subprocess.run([*pip, *names], check=True)
        with zipfile.ZipFile(next(Path(wheels).glob("*.whl"))) as wheel:
            wanted = [name for name in wheel.namelist() if name.startswith("ansible_collections/kubernetes/core/")]
            wheel.extractall(folder, wanted)


if __name__ == "__main__":
    _once(COLLECTIONS, ["ansible==12.3.0"], _download)
