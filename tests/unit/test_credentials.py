import json

import pytest

from plugins.module_utils._cluster import credentials
from plugins.module_utils._options import CLUSTER


@pytest.fixture
def load(tmp_path, monkeypatch):
    for name in ("first", "second"):
        config = {
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": {"server": f"https://{name}.example.com"}}],
            "users": [{"name": name, "user": {"token": f"{name}-token"}}],
        }
        (tmp_path / name).write_text(json.dumps(config, indent=1).replace("\n", "\r\n"), encoding="utf-8-sig")
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path}/first:{tmp_path}/missing:{tmp_path}/second")

    def for_helm(**params):
        config = credentials.as_kubeconfig(credentials.load(dict.fromkeys(CLUSTER) | params))
        return config["clusters"][0]["cluster"]["server"], config["users"][0]["user"]

    return for_helm


def test_of_several_files_the_first_ones_context_counts_as_in_kubectl(load):
    assert load() == ("https://first.example.com", {"token": "first-token"})
    assert load(context="second") == ("https://second.example.com", {"token": "second-token"})


def test_options_outrank_the_kubeconfig(load):
    assert load(host="https://other.example.com") == ("https://other.example.com", {"token": "first-token"})
    assert load(api_key="key") == ("https://first.example.com", {"token": "key"})
    assert load(host="https://other.example.com", api_key="key") == ("https://other.example.com", {"token": "key"})
