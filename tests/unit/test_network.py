"""What a proxy and a mirror amount to."""

import base64
import json

import pytest

from plugins.module_utils._cluster import ranges
from plugins.module_utils._findings import StopError
from plugins.module_utils._proxy import Proxy
from plugins.module_utils._release import images, network
from plugins.module_utils._release.chart import policy_of, render
from plugins.module_utils._release.mirror import Mirror
from plugins.module_utils._release.request import Request
from plugins.module_utils._values.chart import Chart, load
from plugins.module_utils._values.files import Settings
from plugins.module_utils._values.tree import env_list, env_of, get, merge, nest
from tests.lab import certificates
from tests.lab.paths import SOURCE
from tests.unit.builders import node

LAB_CHART = load(str(SOURCE / "chart"))
UBUNTU = [("ubuntu24.04", "6.8.0-45-generic")]


def proxy(url=None, **more):
    return Proxy.from_option({"http": url, "https": None, "no_proxy": [], "ca_file": None, **more})


def settings(proxy=None, mirror=None, own=None, others=None, chart=LAB_CHART):
    request = Request("", None, Settings(own or {}), proxy or Proxy(), mirror or Mirror(), False)
    return network.settings(request, chart, others or {}, "ns", ["10.96.0.1"])


def test_the_driver_gets_all_six_variables():
    direct = "a,b,localhost,127.0.0.1,.svc,.cluster.local,10.96.0.1"
    upper = {"HTTP_PROXY": "http://p:3128", "HTTPS_PROXY": "http://p:3128", "NO_PROXY": direct}
    six = env_list({**upper, **{name.lower(): value for name, value in upper.items()}})
    assert settings(proxy("http://p:3128/", no_proxy=["a, b", "localhost"])) == (nest("driver.env", six), [])


@pytest.mark.parametrize(
    ("login", "encoded"),
    [
        ("u:nvidia", "u:nvidia"),
        ("u:p@ss%w$rd", "u:p%40ss%25w%24rd"),
        ("u:p%40ss%25w$rd", "u:p%40ss%25w%24rd"),
        ("corp\\u:a/b:c d", "corp%5Cu:a%2Fb%3Ac%20d"),
    ],
)
@pytest.mark.parametrize("own", [{}, nest("driver.secretEnv", "")])
def test_a_password_goes_in_a_secret_only(login, encoded, own):
    values, [(kind, secret)] = settings(proxy(f"http://{login}@p:3128"), own=own)
    assert (values, kind.kind, len(secret["data"])) == (nest("driver.secretEnv", "gpuops-bringup-proxy"), "Secret", 6)
    assert base64.b64decode(secret["data"]["https_proxy"]).decode() == f"http://{encoded}@p:3128"


def test_a_chart_with_no_secret_env_stops_a_password():
    old = Chart({"version": "v25.3.4"}, nest("driver.enabled", True))
    with pytest.raises(StopError, match="proxy-secret-unsupported"):
        settings(proxy("http://u:nvidia@p:3128"), chart=old)
    assert settings(proxy("http://u:nvidia@p:3128"), own=nest("driver.enabled", False), chart=old)[1] == []


def test_what_others_set_on_the_release_stays():
    assert settings(proxy("http://p:3128"), others=nest("driver.env", env_list({"https_proxy": "http://p:3128"}))) == (
        {},
        [],
    )
    assert settings(proxy("http://u:x@p:3128"), others=nest("driver.secretEnv", "theirs")) == ({}, [])
    assert (
        env_of(
            settings(proxy("http://new:1"), others=nest("driver.env", env_list({"https_proxy": "http://old:1"})))[0],
            "driver",
        )["https_proxy"]
        == "http://new:1"
    )


def test_a_ca_file_however_it_was_saved(tmp_path):
    file = tmp_path / "ca.crt"
    certificates.make(file, "192.0.2.1")
    clean = file.read_text()
    file.write_bytes(f"# Büro\n{clean}{file.with_suffix('.key').read_text()}".replace("\n", "\r\n").encode("utf-8-sig"))
    assert proxy(ca_file=file).ca == clean
    file.write_text(clean.replace("M", "A"))
    with pytest.raises(StopError, match="no certificate"):
        proxy(ca_file=file)


@pytest.mark.parametrize(
    "fields", [{"http": "p:3128"}, {"http": "http://p:port"}, {"http": "http://p", "no_proxy": ["a=$(b)"]}]
)
def test_a_proxy_that_is_refused(fields):
    with pytest.raises(StopError, match="proxy-invalid"):
        proxy(**fields)


def test_the_clusters_own_ranges_do_not_depend_on_its_nodes():
    service = {"spec": {"clusterIPs": ["10.96.0.1"]}}
    text = (
        "controlPlaneEndpoint: api.example.com:6443\nnetworking:\n  dnsDomain: k8s.corp\n  podSubnet: "
        "10.244.0.0/16,fd00::/56\n"
    )
    manager = {
        "spec": {"containers": [{"command": ["kube-controller-manager", "--service-cluster-ip-range=10.96.0.0/12"]}]}
    }
    sources = [service], [], [{"data": {"ClusterConfiguration": text}}], [manager]
    expected = ["10.96.0.1", ".k8s.corp", "10.244.0.0/16", "10.96.0.0/12", "api.example.com", "fd00::/56"]
    assert (
        ranges.direct(*sources, []) == ranges.direct(*sources, [node("a"), node("b", address="10.0.0.9")]) == expected
    )
    server = node()
    server["metadata"]["annotations"] = {"k3s.io/node-args": json.dumps(["server", "--cluster-cidr", "10.50.0.0/16"])}
    assert ranges.direct([], [], [], [], [server]) == ["10.43.0.0/16", "10.50.0.0/16"]


def pulled(helm, chart, values, systems=UBUNTU):
    objects = render(helm, chart, values).objects
    return images.needed(objects, policy_of(objects)["spec"], merge(chart.defaults, values), systems), objects


def test_one_setting_moves_every_image_and_gives_each_pod_the_login(helm, chart):
    mirror = Mirror("m.example.com:5000/gpu", "user:word")
    values, [(_, secret)] = settings(mirror=mirror, chart=chart)
    public, _ = pulled(helm, chart, {})
    mirrored, objects = pulled(helm, chart, values)
    assert sorted(map(mirror.image, public)) == mirrored
    assert all(name.startswith("m.example.com:5000/gpu/") for name in mirrored)
    pods = [item["spec"]["template"]["spec"] for item in objects if item["kind"] in ("Deployment", "DaemonSet")]
    assert all(pod["imagePullSecrets"] == [{"name": "gpuops-bringup-pull"}] for pod in pods)
    assert list(json.loads(base64.b64decode(secret["data"][".dockerconfigjson"]))["auths"]) == ["m.example.com:5000"]


def test_a_registry_and_a_secret_of_the_users_own_stay():
    own = {"driver": {"repository": "own.example.com/vgpu", "imagePullSecrets": ["mine"]}}
    values, _ = settings(mirror=Mirror("m.example.com", own_secrets=["shared"]), own=own)
    assert values["driver"]["repository"] == "own.example.com/vgpu"
    assert values["driver"]["imagePullSecrets"] == ["mine", "shared"]
    assert get(values, "driver.manager.repository") == "m.example.com/nvidia/cloud-native"


@pytest.mark.parametrize(
    ("driver", "systems", "tags"),
    [
        ({"version": "580.1"}, UBUNTU, ["580.1-ubuntu24.04"]),
        (
            {"version": 580, "usePrecompiled": True},
            [*UBUNTU, ("ubuntu24.04", "6.9")],
            ["580-6.8.0-45-generic-ubuntu24.04", "580-6.9-ubuntu24.04"],
        ),
        ({}, [], []),
        ({"enabled": False}, UBUNTU, []),
    ],
)
def test_driver_images_follow_the_fleet(helm, driver, systems, tags):
    names, _ = pulled(helm, LAB_CHART, {"driver": driver}, systems)
    assert [name.partition(":")[2] for name in names if "/driver:" in name] == tags


@pytest.mark.parametrize(
    ("system", "plugin", "tag"),
    [
        ("rhel9.4", "v0.19.2", "rhel9.4"),
        ("rhel9.4", "v0.20.0", "rhel9"),
        ("rhel10.1", "v0.19.2", "rhel10"),
        ("ubuntu22.04", "v0.20.0", "ubuntu22.04"),
    ],
)
def test_the_os_in_a_drivers_tag(system, plugin, tag):
    assert images.driver_os(system, nest("devicePlugin.version", plugin)) == tag
