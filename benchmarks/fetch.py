"""Put kubernetes.core, which the baselines need, into the cache."""

from tests.lab.fetch import fetch_collection
from tests.lab.paths import CACHE

COLLECTIONS = CACHE / "baseline-collections"

if __name__ == "__main__":
    fetch_collection(COLLECTIONS, "kubernetes/core")
