"""container_toolkit_config and container_runtime_proxy against a real containerd under systemd."""

import os

import pytest

from tests.integration.support import CONFIG, codes, host_state, revisions
from tests.lab import cluster
from tests.lab.ansible import module, play, playbook
from tests.lab.node import Node
from tests.lab.outside import PASSWORD, PROXY_WITH_PASSWORD
from tests.lab.paths import CHART, PROXY, PROXY_ADDRESS

NODE = Node("gpu-1", driver=True, toolkit=True)
OVERRIDE = "/etc/systemd/system/containerd.service.d/test.conf"


@pytest.fixture(scope="module")
def original():
    cluster.up(NODE)
    return NODE.path(CONFIG).read_text()


@pytest.fixture(autouse=True)
def _as_it_was(original):
    NODE.sh(f"rm -rf /etc/containerd /etc/gpuops-bringup {os.path.dirname(OVERRIDE)} /run/gpuops-bringup")
    NODE.write(CONFIG, original)
    NODE.sh("systemctl daemon-reload; systemctl reset-failed; systemctl restart containerd")


def configure(*flags, **arguments):
    return module("container_toolkit_config", *flags, on="gpu-1", **arguments)


def override(text):
    NODE.write(OVERRIDE, f"[Service]\n{text}\n")
    NODE.sh("systemctl daemon-reload")


def test_it_changes_once_keeps_the_file_as_it_is_and_can_be_undone(original):
    NODE.sh(f"mv {CONFIG} /etc/containerd/real.toml; ln -s real.toml {CONFIG}; chown 7:8 {CONFIG}; chmod 640 {CONFIG}")
    view, before = NODE.sh("containerd config dump"), host_state(NODE)
    dry = configure("--check", "--diff", set_as_default=True)
    assert dry["changed"]
    assert host_state(NODE) == before

    first = configure(set_as_default=True)
    after = host_state(NODE)
    assert (first["changed"], first["restarted"]) == (True, True)
    assert after[0] != before[0]
    assert NODE.path(CONFIG).read_text() == dry["diff"]["after"]
    assert NODE.path(first["backup_file"]).read_text() == original
    assert NODE.sh(f"readlink {CONFIG}; stat -Lc '%u %g %a' {CONFIG} {first['backup_file']}").split("\n")[:3] == [
        "real.toml",
        "7 8 640",
        "7 8 640",
    ]

    assert not configure(set_as_default=True)["changed"]
    assert host_state(NODE) == after

    assert configure(state="absent")["changed"]
    assert (NODE.sh("containerd config dump"), NODE.path(CONFIG).read_text()) == (view, original)


def test_the_old_file_comes_back_if_containerd_does_not(original):
    override(f"Restart=no\nExecStartPre=/bin/sh -c '! grep -q nvidia {CONFIG}'")
    result = configure()
    assert (result["failed"], codes(result)) == (True, ["runtime-config-failed"])
    assert "did not come back" in result["msg"]
    assert NODE.path(CONFIG).read_text() == original
    assert NODE.sh("systemctl is-active containerd") == "active\n"


def test_a_containerd_that_runs_without_its_cri_plugin_has_not_come_back(original):
    broken = original.replace("disable_apparmor = true", 'stream_idle_timeout = "soon"')
    NODE.write(CONFIG, broken)
    assert "CRI plugin failed" in configure()["msg"]
    assert NODE.path(CONFIG).read_text() == broken


def test_a_restart_that_was_left_undone_is_made_up_for():
    process = host_state(NODE)[0]
    assert not configure(restart=False)["restarted"]
    assert host_state(NODE)[0] == process
    assert configure()["restarted"]
    assert host_state(NODE)[0] != process
    assert not configure()["changed"]


def test_a_restart_that_would_stop_containers_needs_permission():
    override("KillMode=control-group")
    before = host_state(NODE)
    assert codes(configure()) == ["runtime-restart-disruptive"]
    assert host_state(NODE) == before
    assert configure(allow_disruption=True)["restarted"]


def test_an_import_that_overrides_the_main_file_is_the_one_edited(original):
    NODE.write("/etc/containerd/conf.d/site.toml", original)
    NODE.write(CONFIG, 'version = 2\nimports = ["/etc/containerd/conf.d/*.toml"]\n')
    assert configure()["path"] == "/etc/containerd/conf.d/site.toml"
    view = NODE.sh("containerd config dump")
    assert "/usr/bin/nvidia-container-runtime" in view
    assert "registry.example.com/pause" in view


def test_a_registry_password_is_kept_and_never_shown(original):
    NODE.write(
        CONFIG,
        f'{original}[plugins."io.containerd.grpc.v1.cri".registry.configs."r.example.com".auth]\npassword = "s3cret"\n',
    )
    done = play({"become": True, "tasks": [{"gpuops.bringup.container_toolkit_config": {}}]}, "-vvvv", "--diff")
    assert (done.code, done.changed) == (0, 1), done
    assert "+BinaryName" in done.stdout
    assert "s3cret" not in done.output
    assert 'password = "s3cret"' in NODE.path(CONFIG).read_text()


def test_what_cannot_work_is_refused(original):
    assert codes(configure(runtime_binary="/nowhere")) == ["toolkit-missing"]
    assert "become: true" in configure(keywords={"become": False})["msg"]
    NODE.write(CONFIG, "version = 2\n[plugins\n")
    result = configure()
    assert codes(result) == ["runtime-config-invalid"]
    assert "(2, " in result["msg"]


def test_absent_leaves_a_handler_that_was_there_before():
    configure()
    NODE.sh("rm /etc/containerd/.*.gpuops-bringup")
    theirs = NODE.sh("containerd config dump")
    assert not configure(state="absent")["changed"]
    assert configure(set_as_default=True)["changed"]
    assert configure(state="absent")["changed"]
    assert NODE.sh("containerd config dump") == theirs


def test_kubesprays_own_variable_is_named():
    NODE.sh("touch /etc/kubernetes/kubelet.env /etc/kubernetes/kubelet-config.yaml")
    [finding] = configure()["findings"]
    NODE.sh("rm /etc/kubernetes/kubelet.env /etc/kubernetes/kubelet-config.yaml")
    assert "containerd_additional_runtimes" in finding["fix"]


def test_cri_o_gets_a_drop_in():
    """`sleep` stands in for its daemon, and `cat` for `crio config`."""
    NODE.write(
        "/etc/systemd/system/crio.service", "[Unit]\nDefaultDependencies=no\n[Service]\nExecStart=/bin/sleep 999\n"
    )
    NODE.write(
        "/etc/crio/crio.conf.d/10-crio.conf",
        '[crio.runtime.runtimes.crun]\nmonitor_path = "/usr/libexec/crio/conmon"\n',
    )
    NODE.write("/usr/bin/crio", "#!/bin/sh\ncat /etc/crio/crio.conf.d/*\n")
    NODE.sh("chmod +x /usr/bin/crio; systemctl daemon-reload; systemctl start crio")
    try:
        result = configure(runtime="crio", set_as_default=True)
        assert result["restarted"]
        assert "/usr/libexec/crio/conmon" in NODE.path(result["path"]).read_text()
        assert not configure(runtime="crio", set_as_default=True)["changed"]
        assert configure(runtime="crio", state="absent")["restarted"]
        assert NODE.sh("ls -A /etc/crio/crio.conf.d") == "10-crio.conf\n"
    finally:
        NODE.sh("systemctl stop crio; rm -r /etc/systemd/system/crio.service /etc/crio /usr/bin/crio")


def set_proxy(url=PROXY_WITH_PASSWORD, *flags, **arguments):
    return module("container_runtime_proxy", *flags, on="gpu-1", proxy={"https": url}, **arguments)


def environment(unit="containerd"):
    entries = NODE.sh(f"cat /proc/$(systemctl show --value --property=MainPID {unit})/environ").split("\0")
    return {key: value for key, _, value in (entry.partition("=") for entry in entries) if "proxy" in key.lower()}


def test_the_proxy_comes_and_goes_and_only_root_can_read_it():
    before = host_state(NODE)
    assert set_proxy(PROXY_WITH_PASSWORD, "--check")["changed"]
    assert host_state(NODE) == before
    assert set_proxy(also_direct=["10.96.0.1"])["restarted"]
    assert (len(environment()), environment()["https_proxy"]) == (6, PROXY_WITH_PASSWORD)
    assert "10.96.0.1" in environment()["NO_PROXY"].split(",")
    assert PASSWORD not in NODE.sh("systemctl show containerd")
    assert NODE.sh("stat -c %a /etc/gpuops-bringup/runtime.env") == "600\n"
    assert not set_proxy(also_direct=["10.96.0.1"])["changed"]
    assert set_proxy(PROXY, gpu_pods=["a/b"])["restarted"]  # Only the first change needs a daemon-reload.
    assert set_proxy(state="absent")["changed"]
    assert (environment(), host_state(NODE)[1]) == ({}, before[1])
    assert not set_proxy(state="absent")["changed"]


def test_another_tools_proxy_is_kept_while_it_works():
    override(f"Environment=HTTPS_PROXY={PROXY}")
    NODE.sh("systemctl restart containerd")
    result = set_proxy()
    assert (result["changed"], codes(result), environment()) == (False, ["runtime-proxy-kept"], {"HTTPS_PROXY": PROXY})
    override(f"Environment=HTTPS_PROXY=http://{PROXY_ADDRESS}:9")
    NODE.sh("systemctl restart containerd")
    assert codes(set_proxy()) == ["runtime-proxy-overridden"]
    assert environment()["HTTPS_PROXY"] == PROXY_WITH_PASSWORD


def test_a_proxy_that_would_do_harm_is_not_set():
    before = host_state(NODE)
    assert "refuses the login" in set_proxy(PROXY_WITH_PASSWORD.replace(PASSWORD, "wrong"))["msg"]
    assert codes(set_proxy(f"http://{PROXY_ADDRESS}:9")) == ["proxy-unusable"]
    assert codes(set_proxy(gpu_pods=["default/training"])) == ["change-interrupts-work"]
    assert host_state(NODE) == before
    override("Restart=no\nExecStartPre=/bin/sh -c '! env | grep -q HTTPS_PROXY'")
    files = host_state(NODE)[1]
    assert "did not come back" in set_proxy()["msg"]
    assert (NODE.sh("systemctl is-active containerd"), host_state(NODE)[1]) == ("active\n", files)


@pytest.mark.parametrize(
    ("unit", "runtime", "folder", "variable"),
    [
        ("crio", "crio", None, "HTTPS_PROXY"),
        ("rke2-agent", "containerd", "rke2", "CONTAINERD_HTTPS_PROXY"),
        ("k3s", "containerd", "k3s", "CONTAINERD_HTTPS_PROXY"),
    ],
)
def test_the_proxy_reaches_the_units_of_other_runtimes(unit, runtime, folder, variable):
    """Real units of these names, with `sleep` standing in for their programs."""
    NODE.write(
        f"/etc/systemd/system/{unit}.service", "[Unit]\nDefaultDependencies=no\n[Service]\nExecStart=/bin/sleep 999\n"
    )
    if folder:
        NODE.write(f"/var/lib/rancher/{folder}/agent/etc/containerd/config.toml", "")
        NODE.sh("mkdir -p /run/k3s/containerd; touch /run/k3s/containerd/containerd.sock")
    NODE.sh(f"systemctl daemon-reload; systemctl start {unit}")
    try:
        assert set_proxy(PROXY, runtime=runtime)["failed"] == (unit != "crio")  # Its KillMode would stop containers.
        set_proxy(PROXY, runtime=runtime, allow_disruption=True)
        assert (environment(unit)[variable], len(environment(unit)), environment()) == (PROXY, 6, {})
        set_proxy(state="absent", runtime=runtime, allow_disruption=True)
        assert environment(unit) == {}
    finally:
        NODE.sh(f"systemctl stop {unit}; rm -rf /etc/systemd/system/{unit}.service* /var/lib/rancher /run/k3s")


def test_without_ssh_a_pod_finds_the_broken_driver_before_the_operator_can_unload_it(kube):
    settings = {"gpu_ssh": False, "gpu_operator_chart": CHART}
    done = playbook("gpuops.bringup.preflight", **settings)
    assert done.code == 0, done
    assert done.result("gpu_plan_info")["derived_values"]["driver"] == {"enabled": False}
    NODE.sh("cp /dev/nvidia0 /tmp/; echo MODULE=1 >>/dev/nvidia0")
    done = playbook(**settings)
    NODE.sh("cp /tmp/nvidia0 /dev/")
    assert (done.verdicts, revisions()) == ({"gpu-1": "driver-library-mismatch"}, 0), done
    assert not kube.items("/api/v1/pods")
