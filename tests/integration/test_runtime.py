"""container_toolkit_config against a real containerd under systemd."""

import pytest

from tests.integration.support import CONFIG, codes, host_state
from tests.lab import cluster
from tests.lab.ansible import module, play
from tests.lab.node import Node

NODE = Node("gpu-1", driver=True, toolkit=True)
OVERRIDE = "/etc/systemd/system/containerd.service.d/test.conf"


@pytest.fixture(scope="module")
def original():
    cluster.up(NODE)
    return NODE.path(CONFIG).read_text()


@pytest.fixture(autouse=True)
def _as_it_was(original):
    NODE.sh(f"rm -rf /etc/containerd/* {OVERRIDE} /run/gpuops-bringup")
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
    assert NODE.sh("containerd config dump") == view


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
