"""Which registries stay out of the proxy's way."""

import socket

import pytest

from plugins.module_utils._plan.network import registries
from plugins.module_utils._proxy import Proxy
from plugins.module_utils._runtime import reach

NO_PROXY_THERE = "http://127.0.0.1:9"
FILES = {
    "etc/containerd/certs.d/docker.io/hosts.toml": '[host."http://cache.corp"]\n# server = "https://old.corp"',
    "etc/containerd/config.toml": 'sandbox_image = "harbor.corp:8443/pause:3.10"',
    "etc/docker/daemon.json": '{"registry-mirrors": ["https://user:word@nexus.corp/v2"]}',
    "etc/rancher/rke2/registries.yaml": 'mirrors:\r\n  "*":\r\n    endpoint: [https://10.1.2.3:5000]\r\n',
    "etc/containers/registries.conf.d/a.conf": '[[registry.mirror]]\nlocation = "quay.corp/mirror"',
}


def lay_out(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def test_mirrors_are_read_from_each_runtimes_files(tmp_path):
    lay_out(tmp_path, FILES)
    expected = {"docker.io", "cache.corp:80", "harbor.corp:8443", "nexus.corp", "10.1.2.3:5000", "quay.corp"}
    assert reach.configured(tmp_path) == expected


def test_registries_are_read_from_image_names():
    images = ["busybox", "library/busybox:1", "nvcr.io/nvidia/driver:1", "registry:5000/a@sha256:0", "a,b.c/d", "/"]
    assert registries(images) == ["nvcr.io", "registry:5000"]


def test_what_answers_directly_stays_direct_with_the_hosts_own_domains(tmp_path):
    lay_out(tmp_path, {"etc/resolv.conf": "search corp.example.com lan . outer.invalid\n"})
    with socket.create_server(("127.0.0.2", 0)) as server:
        known = [f"127.0.0.2:{server.getsockname()[1]}", "127.0.0.3:9", "registry.outer.invalid"]
        direct = reach.stay_direct(NO_PROXY_THERE, known, tmp_path)
    assert direct == ["127.0.0.2", ".corp.example.com", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"]


@pytest.mark.parametrize(("other", "same"), [("http://u:two@proxy:1", True), ("http://u:one@proxy:2", False)])
def test_the_digest_of_the_settings_does_not_give_the_password_away(other, same):
    first, second = (reach.settings_digest(Proxy(url, url), ()) for url in ("http://u:one@proxy:1", other))
    assert (first == second) == same
