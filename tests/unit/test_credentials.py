import base64
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from kubernetes.config.kube_config import KubeConfigLoader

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


def plugin(script):
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script]}}


def test_a_plugin_that_fails_is_quoted_without_its_secrets(tmp_path, caplog):
    with pytest.raises(StopError, match=r"(?s)plugin sh failed.*expired") as caught:
        settings_for(tmp_path, plugin("echo expired: refresh_token=hunter2 >&2; false"))
    assert "hunter2" not in f"{caught.value} {caplog.text}"


ANSWER = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "abc\n"}}


@pytest.mark.parametrize(
    "user",
    [
        {"token": "abc\n"},
        {"tokenFile": "token"},
        {"tokenFile": "token", "token": ""},
        {"tokenFile": "token", "token": "older"},
        plugin(f"printf %s '{json.dumps(ANSWER)}'"),
    ],
    ids=range(5),
)
def test_a_token_may_end_in_a_newline(tmp_path, user):
    (tmp_path / "token").write_bytes(b"abc\r\n")
    settings = settings_for(tmp_path, user)
    assert credentials.headers(settings) == {"Authorization": "Bearer abc"}
    assert credentials.as_kubeconfig(settings)["users"][0]["user"] == {"token": "abc"}


def test_a_token_of_several_lines_is_refused_unquoted(load):
    assert load(api_key="abc\n")[1] == {"token": "abc"}
    with pytest.raises(StopError, match="several lines") as caught:
        load(api_key="abc\nhunter2")
    assert "hunter2" not in str(caught.value)


def test_we_and_helm_act_as_whom_the_kubeconfig_says(tmp_path):
    user = {"token": "t", "as": "reader", "as-groups": ["a", "b"]}
    settings = settings_for(tmp_path, user)
    assert credentials.as_kubeconfig(settings)["users"][0]["user"] == user
    assert [value for _, value in credentials.impersonation(settings)] == ["reader", "a", "b"]


def test_a_renewed_oidc_token_is_saved(tmp_path, monkeypatch):
    def renew(_loader, provider):
        provider["config"].value.update({"id-token": "a.e30.c", "refresh-token": "new"})

    monkeypatch.setattr(KubeConfigLoader, "_refresh_oidc", renew)  # It would ask the provider.
    expired = base64.b64encode(b'{"exp":1234}').decode()
    settings_for(tmp_path, {"auth-provider": {"name": "oidc", "config": {"id-token": f"a.{expired}.c"}}})
    [user] = yaml.safe_load((tmp_path / "config").read_text())["users"]
    assert user["user"]["auth-provider"]["config"]["refresh-token"] == "new"


PLAIN = """current-context: a
contexts: [{name: a, context: {cluster: a, user: a}}]
clusters: [{name: a, cluster: {server: "https://10.1.2.3:6443"}}]
users: [{name: a, user: {token: abc}}]
"""
AS_JSON = json.dumps(yaml.safe_load(PLAIN), indent="\t")
SAVED = {
    "a trailing ---": [f"{PLAIN}---\n".encode()],
    "a second document": [f"---\n{PLAIN}---\n{PLAIN.replace('abc', 'other')}".encode()],
    "JSON with tabs": [AS_JSON.encode()],
    "UTF-16": [PLAIN.replace("\n", "\r\n").encode("utf-16")],
    "JSON in UTF-16": [AS_JSON.encode("utf-16")],
    "beside an empty file": [b"", b"# nothing\n", PLAIN.encode()],
    "empty fields": [PLAIN.replace("{token:", "{exec: null, client-key: '', token:").encode() + b"preferences:"],
    "a name like a date": [
        PLAIN.replace(": a\n", ": 2026-12-01\n").replace("a, context", "2026-12-01, context").encode()
    ],
    "no user": [PLAIN.replace("{token: abc}", "null").encode()],
}


@pytest.mark.parametrize("way", SAVED)
def test_what_kubectl_reads_is_read(tmp_path, way):
    files = [tmp_path / str(index) for index in range(len(SAVED[way]))]
    for file, data in zip(files, SAVED[way], strict=True):
        file.write_bytes(data)
    names = ":".join(map(str, files))
    ours = credentials.as_kubeconfig(credentials.load(dict.fromkeys(CLUSTER) | {"kubeconfig": names}))
    configs = [ours]
    if shutil.which("kubectl"):
        view = ["kubectl", "config", "view", "--minify", "--raw", "--output=json"]
        configs.append(json.loads(subprocess.check_output(view, env={**os.environ, "KUBECONFIG": names})))
    for config in configs:
        assert config["clusters"][0]["cluster"] == {"server": "https://10.1.2.3:6443"}
        assert config["users"][0]["user"] == ({} if way == "no user" else {"token": "abc"})


def test_an_inline_key_is_not_left_on_disk(tmp_path):
    def work(_call):
        key = Path(settings_for(tmp_path, {"client-key-data": "a2V5", "client-certificate-data": "Y2VydA=="}).key_file)
        return {"key": key, "text": key.read_text()}

    done = attempt(work, Call({}))
    assert (done["text"], done["key"].exists()) == ("key", False)
