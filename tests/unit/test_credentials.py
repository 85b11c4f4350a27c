import json
from pathlib import Path

import pytest

from plugins.module_utils._cluster import credentials
from plugins.module_utils._entry import Call, attempt
from plugins.module_utils._findings import StopError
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


def settings_for(tmp_path, user=None, **cluster):
    config = {
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": "https://10.1.2.3:6443", **cluster}}],
        "users": [{"name": "a", "user": user or {"token": "t"}}],
    }
    (tmp_path / "config").write_text(json.dumps(config))
    return credentials.load(dict.fromkeys(CLUSTER) | {"kubeconfig": str(tmp_path / "config")})


def test_the_way_to_the_api_server_is_kubectls(tmp_path, monkeypatch):
    for name in ("https_proxy", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HTTPS_PROXY", "http://me:p%40ss@proxy.example.com:3128")
    assert settings_for(tmp_path).proxy_headers == {"proxy-authorization": "Basic bWU6cEBzcw=="}
    assert settings_for(tmp_path, server="https://127.0.0.1:6443").proxy is None
    monkeypatch.setenv("NO_PROXY", "10.0.0.0/8")
    assert settings_for(tmp_path).proxy is None
    assert settings_for(tmp_path, **{"proxy-url": "http://own.example.com"}).proxy == "http://own.example.com"


@pytest.mark.parametrize(
    ("user", "reason"),
    [
        ({"token": "t", "as": "reader"}, "does not impersonate"),
        ({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "false"}}, "plugin false failed"),
    ],
)
def test_a_login_that_would_be_somebody_elses_is_refused(tmp_path, user, reason):
    with pytest.raises(StopError, match=reason):
        settings_for(tmp_path, user)


def test_an_inline_key_is_not_left_on_disk(tmp_path):
    def work(_call):
        key = Path(settings_for(tmp_path, {"client-key-data": "a2V5", "client-certificate-data": "Y2VydA=="}).key_file)
        return {"key": key, "text": key.read_text()}

    done = attempt(work, Call({}))
    assert (done["text"], done["key"].exists()) == ("key", False)
