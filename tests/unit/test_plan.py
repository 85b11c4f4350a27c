from dataclasses import replace
from types import SimpleNamespace

import pytest

from plugins.module_utils._cluster.hosts import Host, match
from plugins.module_utils._model.consent import Consent
from plugins.module_utils._plan import fit, objections, runtime
from plugins.module_utils._plan.derive import derive
from plugins.module_utils._plan.machine import faults
from plugins.module_utils._release import holds
from plugins.module_utils._values.tree import env_list, env_of, get, merge, nest
from tests.unit.builders import BINARY, NFD, NFD_GPU, daemonset, machine, node, site

GPU_TOLERATION = {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}
DEFAULTS = merge(
    *(nest(f"{key}.enabled", True) for key in ("driver", "toolkit", "cdi", "nfd")),
    *(nest(f"{key}.tolerations", [GPU_TOLERATION]) for key in ("daemonsets", "node-feature-discovery.worker")),
)
OWN = {"driver": "host", "toolkit": "host"}
OLD = {"runtime": "containerd://1.6.20", "cdi": False}
TEAM = ("team", "ml", "NoSchedule")


def values_for(*machines, user=None, others=(), **cluster):
    place = site(*(item.node for item in machines), *others, **cluster)
    return merge(DEFAULTS, derive(machines, place, DEFAULTS, user or {}), user or {})


@pytest.mark.parametrize(
    ("fleet", "driver", "toolkit", "cdi"),
    [
        ([{}, {}], True, True, True),
        ([OWN, OWN], False, False, True),
        ([OWN, {}], True, True, True),
        ([OWN, {"driver": "host"}], False, True, True),
        ([{"toolkit": "host"}], True, True, True),
        ([{"driver": "operator", "toolkit": "operator"}], True, True, True),
        ([OWN, {**OWN, "cdi": False}], False, False, False),
        ([{"cdi": False, "runtime": "containerd://1.7.27"}], True, True, True),
        ([OLD], True, True, False),
        ([{**OWN, "platform": "rke2"}], False, False, True),
        ([{**OWN, "platform": "microk8s"}], False, True, True),
        ([{**OWN, "runtime": "docker://27.1.0"}], False, False, False),
        ([{**OWN, "runtime": "cri-o://1.33.0", "cdi": False}], False, False, True),
    ],
)
def test_who_brings_what(fleet, driver, toolkit, cdi):
    machines = [machine(f"gpu-{index}", **fields) for index, fields in enumerate(fleet)]
    values = values_for(*machines)
    assert [values[key]["enabled"] for key in ("driver", "toolkit", "cdi")] == [driver, toolkit, cdi]
    assert not [finding for item in machines for finding in fit.misfits(item, site(), values)]


def test_the_users_choice_of_toolkit_decides_cdi():
    assert not values_for(machine(toolkit="host", cdi=False), user=nest("toolkit.enabled", False))["cdi"]["enabled"]


def test_the_platforms_socket():
    assert env_of(values_for(machine(platform="rke2")), "toolkit") == {
        "CONTAINERD_SOCKET": "/run/k3s/containerd/containerd.sock"
    }
    assert env_of(values_for(machine()), "toolkit") == {}


def test_only_lasting_taints_are_tolerated_and_the_charts_own_are_kept():
    tainted = machine(
        taints=[TEAM, ("node.kubernetes.io/unschedulable", "", "NoSchedule"), ("soft", "", "PreferNoSchedule")]
    )
    expected = [GPU_TOLERATION, {"key": "team", "operator": "Exists", "effect": "NoSchedule"}]
    values = values_for(tainted, others=[node("cpu-1")])
    assert get(values, "daemonsets.tolerations") == get(values, "node-feature-discovery.worker.tolerations") == expected
    assert get(values, "operator.tolerations") is None
    assert get(values_for(tainted), "operator.tolerations") == expected[1:]


def test_an_nfd_that_is_already_there():
    worker = daemonset("nfd", "registry.k8s.io/nfd/node-feature-discovery:v0.18.3", "nfd")
    assert not values_for(machine(), daemonsets=[worker])["nfd"]["enabled"]
    assert values_for(machine(), daemonsets=[daemonset("node-feature-discovery-docs")])["nfd"]["enabled"]


@pytest.mark.parametrize(
    ("first", "later", "code", "line"),
    [
        (OWN, {"toolkit": "host"}, "driver-missing", "driver.enabled: true"),
        (OWN, {"driver": "host"}, "toolkit-missing", "toolkit.enabled: true"),
        (OWN, {**OWN, **OLD}, "runtime-no-cdi", "cdi.enabled: false"),
        (OWN, {**OWN, "platform": "k0s"}, "runtime-not-configured", "k0s's own way"),
        ({}, {"platform": "rke2"}, "runtime-wrong-socket", "/run/k3s/containerd/containerd.sock"),
        ({"platform": "rke2"}, {}, "runtime-wrong-socket", "/run/containerd/containerd.sock"),
        (
            {},
            {"taints": [TEAM]},
            "node-taint-not-tolerated",
            "{key: team, operator: Exists, effect: NoSchedule} to daemonsets",
        ),
    ],
)
def test_a_later_node_that_does_not_fit(first, later, code, line):
    finding = next(fit.misfits(machine("gpu-2", **later), site(), values_for(machine(**first))))
    assert finding.code == code
    assert line in finding.fix


GB10, P4 = {"device_id": "0x2e12", "needs_flavour": "open"}, {"device_id": "0x1bb3", "needs_flavour": "proprietary"}
TEMPLATE = nest("toolkit.env", env_list({"CONTAINERD_CONFIG": "/x/config.toml.tmpl"}))
OLDER_FILE = {"config_version": 2, "newest_config_version": 3}
WITH_HANDLER = {"handlers": {"runc": "runc", "nvidia": BINARY}}


@pytest.mark.parametrize(
    ("part", "fields", "user", "expected"),
    [
        ("kernel", {"refuses_unsigned": True}, {}, ["driver-secure-boot"]),
        ("kernel", {"refuses_unsigned": True}, nest("driver.usePrecompiled", True), []),
        ("kernel", {"secure_boot": True}, {}, []),
        ("gpu", GB10, nest("driver.kernelModuleType", "proprietary"), ["driver-wrong-flavour"]),
        ("gpu", GB10, nest("devicePlugin.version", "v0.17.3"), ["plugin-too-old"]),
        ("gpu", GB10, nest("devicePlugin.version", "v0.17.4"), []),
        ("gpu", P4, nest("driver.version", "595.91.07"), ["driver-too-new"]),
        ("gpu", P4, nest("driver.version", "580.126.20"), []),
        ("runtime", {"socket": "/data/containerd.sock"}, {}, []),
        ("runtime", {"socket": "/data/containerd.sock"}, nest("toolkit.env", []), ["runtime-wrong-socket"]),
        ("runtime", OLDER_FILE, {}, []),
        ("runtime", OLDER_FILE, nest("toolkit.env", []), ["runtime-dropin-too-new"]),
        ("runtime", {**OLDER_FILE, "newest_config_version": 4}, nest("toolkit.env", []), ["runtime-dropin-too-new"]),
        ("runtime", {**OLDER_FILE, "config_version": 3}, nest("toolkit.env", []), []),
        ("runtime", {**OLDER_FILE, "untyped_handlers": True}, nest("toolkit.version", "v1.20.0"), []),
        (
            "runtime",
            {**OLDER_FILE, "untyped_handlers": True},
            nest("toolkit.version", "v1.19.1"),
            ["runtime-type-missing"],
        ),
        ("gpu", {"mig_mode": "Enabled"}, {}, []),
        ("gpu", {"mig_mode": "Enabled"}, nest("migManager.enabled", True), ["mig-made-by-hand"]),
        ("gpu", {"mig_mode": "Enabled"}, {"migManager": {"enabled": True, "config": {"default": ""}}}, []),
        ("gpu", {"kernel_driver": "vfio-pci"}, {}, ["driver-takes-vfio-gpus"]),
        ("runtime", {}, TEMPLATE, ["runtime-config-is-template"]),
        ("runtime", {"odd_case": ["runc"]}, {}, ["runtime-option-case"]),
        ("runtime", {"unread_files": ["/etc/containerd/config.d/99-nvidia.toml"]}, {}, ["runtime-dropin-not-imported"]),
        ("runtime", {"full_template": "config.toml.tmpl"}, {}, ["runtime-template-replaced"]),
        ("runtime", {"managed_by": "Kubespray"}, {}, ["runtime-config-managed"]),
        ("runtime", {"managed_by": "Kubespray", **WITH_HANDLER}, {}, []),
        ("runtime", {"systemd_cgroup": ["runc"], **WITH_HANDLER}, {}, ["runtime-cgroup-mismatch"]),
        ("runtime", {"systemd_cgroup": ["runc"]}, nest("cdi.enabled", False), ["runtime-loses-gpus-on-reload"]),
    ],
)
def test_a_host_against_the_values(part, fields, user, expected):
    host = machine()
    vars(host.facts.gpus[0] if part == "gpu" else getattr(host.facts, part)).update(fields)
    assert [finding.code for finding in fit.misfits(host, site(), values_for(host, user=user))] == expected


@pytest.mark.parametrize(
    ("platform", "file", "dump", "source"),
    [
        ("standard", 2, 3, "file"),
        ("standard", 2, 4, "file"),
        ("standard", 1, 3, "file"),
        ("standard", 3, 3, None),
        ("standard", None, 3, None),
        ("standard", 1, 2, None),
        ("rke2", 3, 4, None),
    ],
)
def test_the_toolkit_reads_the_file_if_one_node_has_an_older_one(platform, file, dump, source):
    fleet = [machine(f"gpu-{number}", platform=platform) for number in range(3)]
    vars(fleet[2].facts.runtime).update(config_version=file, newest_config_version=dump)
    values = values_for(*fleet)
    assert env_of(values, "toolkit").get("RUNTIME_CONFIG_SOURCE") == source
    assert not [finding for item in fleet for finding in fit.misfits(item, site(), values)]


def test_harm_to_a_node_that_serves_gpus_is_an_error_if_the_toolkit_is_about_to_start():
    host = machine(gpus=2)
    host.facts.runtime.odd_case = ["runc"]
    assert [finding.severity for finding in fit.misfits(host, site(), values_for(host))] == ["error"]
    assert [finding.severity for finding in fit.misfits(host, site(), values_for(host), ())] == ["warning"]


@pytest.mark.parametrize(
    ("mode", "label", "manager"),
    [
        ("Enabled", None, False),
        ("Enabled", "all-disabled", False),
        ("Enabled", "all-1g.10gb", None),
        ("Disabled", None, None),
    ],
)
def test_a_first_install_keeps_mig_instances_made_by_hand(mode, label, manager):
    host = machine("gpu-2", labels={"nvidia.com/mig.config": label} if label else {}, **OWN)
    host.facts.gpus[0].mig_mode = mode
    assert get(values_for(machine(), host), "migManager.enabled") is manager


def test_one_driver_image_serves_one_os():
    def blamed(*machines, release=None):
        place = site(*(item.node for item in machines), release=release)
        return [finding.node for finding in fit.mixed_os(machines, place, values_for(*machines))]

    assert blamed(machine("a"), machine("b", os="rhel9.4")) == [None]
    assert blamed(machine("a"), machine("b", os="rhel9.4"), release="there") == ["b"]
    assert blamed(machine("a"), machine("b", os="rhel9.4", driver="host")) == []
    assert blamed(machine("a", os="rhel9.4", driver="host"), machine("b")) == [None]


def test_a_sandboxing_default_runtime_is_kept():
    host = machine(**OWN, **OLD)
    assert runtime.step(host, values_for(host)).set_as_default
    host.facts.runtime.handlers["kata"], host.facts.runtime.default = "io.containerd.kata.v2", "kata"
    assert not runtime.step(host, values_for(host)).set_as_default
    assert runtime.step(host, values_for(machine())) is None


@pytest.mark.parametrize(
    ("fields", "codes"),
    [
        ({}, []),
        ({"ready": False}, ["node-not-ready"]),
        ({"labels": {holds.LABEL: "false"}}, ["node-operands-disabled"]),
    ],
)
def test_faults(fields, codes):
    assert [finding.code for finding in faults(machine(**fields))] == codes


def test_holds():
    held = node("held", {holds.LABEL: "false", **NFD})
    held["metadata"]["annotations"] = {holds.MARK: ""}
    nodes = [
        node("checked"),
        node("unknown"),
        node("gpu", NFD_GPU),
        node("cpu", NFD),
        node("theirs", {holds.LABEL: "false", **NFD}),
        held,
    ]
    assert holds.decide(nodes, ["checked"], first_install=True) == holds.Holds(nodes[1:3], [held])
    assert holds.decide(nodes, ["checked"], first_install=False) == holds.Holds([], [held])


NODES = [
    node("a", address="10.0.0.1"),
    node("b.east.example.com", address="10.0.0.2"),
    node("c.east", address="10.0.0.3"),
    node("c.west", address="10.0.0.4"),
    node("10", address="10.0.0.5"),
]


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        (Host("A"), "a"),
        (Host("a.example.com"), "a"),
        (Host("b"), "b.east.example.com"),
        (Host("10.0.0.2"), "b.east.example.com"),
        (Host("c", address="10.0.0.4"), "c.west"),
        (Host("a", node_name="c.east"), "c.east"),
        (Host("c"), "node-ambiguous"),
        (Host("b.west.example.com"), "node-not-found"),
        (Host("10.9.9.9"), "node-not-found"),
        (Host("a", node_name="z"), "node-not-found"),
    ],
)
def test_matching(host, expected):
    matches = match([host], NODES)
    assert [*matches.usable, *(finding.code for finding in matches.findings)] == [expected]


def test_two_hosts_cannot_share_a_node():
    matches = match([Host("a"), Host("10.0.0.1")], NODES)
    assert (matches.usable, [(finding.node, finding.code) for finding in matches.findings]) == (
        {},
        [("a", "node-ambiguous")],
    )


@pytest.mark.parametrize(
    ("reported", "own", "codes"),
    [
        ([("aa", "U1"), ("bb", "U2")], ("aa", "u1"), []),
        ([("aa", "U1"), ("bb", "U2")], ("bb", "u2"), ["host-not-the-node"]),
        ([("aa", "U1"), ("aa", "U2")], ("aa", "u2"), ["host-not-the-node"]),  # Clones of one image.
        ([("aa", "U1"), ("aa", "U2")], ("cc", "u1"), []),  # Kubelets in containers.
        ([("aa", "U1"), ("bb", "U2")], ("", ""), []),
        ([("", ""), ("bb", "U2")], ("aa", "u1"), []),
    ],
)
def test_a_host_that_is_another_machine_than_its_node(reported, own, codes):
    fleet, facts, names = [node("a"), node("b", address="10.0.0.2")], machine().facts, ("machineID", "systemUUID")
    for item, ids in zip(fleet, reported, strict=True):
        item["status"]["nodeInfo"].update(zip(names, ids, strict=True))
    facts.identity = dict(zip(names, own, strict=True))
    matches = match([Host("a", facts=facts)], fleet)
    assert ([finding.code for finding in matches.findings], bool(matches.usable)) == (codes, not codes)


def test_a_change_that_would_harm_a_served_node_stops_even_if_that_node_has_failed():
    served = machine(labels={"nvidia.com/gpu.deploy.operator-validator": "true"}, gpus=2)
    served.facts.runtime.odd_case = ["runc"]
    place, values = replace(site(served.node), policy={"spec": {}}), values_for(served)

    def codes(new):
        change = SimpleNamespace(action="upgrade", new_chart=False, old={}, new=new, effective=values)
        return [
            finding.code
            for finding in objections.to(SimpleNamespace(list=None), place, change, [], [served], Consent())
        ]

    assert codes(nest("toolkit.version", "v1.20.0")) == ["runtime-option-case", "change-unsuited"]
    assert codes(nest("dcgmExporter.hostNetwork", True)) == []
