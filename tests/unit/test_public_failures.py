"""The public failures that have a text, each where its report saw it."""

import pytest
import yaml

from tests.unit.clusters import DRIVER, PLUGIN, TOOLKIT, Cluster

OFF = {"enabled": False}


def crash(container):
    return lambda cluster, text: cluster.crash(container, text)


def start(container):
    return lambda cluster, text: cluster.fail_to_start(container, text)


def app(change):
    return lambda cluster, text: getattr(cluster.add_pod("app", 1), change)("app", text)


def pull(container):
    return lambda cluster, text: cluster.wait(container, "ErrImagePull", text)


# fmt: off
CASES = {
    "host-secure-boot-unsigned-module": (crash(DRIVER), "driver-secure-boot"),
    "host-driver-library-mismatch": (start(PLUGIN), "driver-library-mismatch"),
    "host-kernel-headers-unavailable": (crash(DRIVER), "driver-kernel-headers"),
    "host-fabric-manager-not-running": (crash("cuda-validation"), "fabric-manager-down"),
    "host-fabric-manager-version-mismatch": (crash(DRIVER), "fabric-manager-down"),
    "host-gpu-off-bus-xid79": (lambda c, text: app("reject")(c, f"{text}: unable to get device link information"), "gpu-lost"),
    "host-blackwell-needs-open-module": (crash(DRIVER), "gpu-not-initialized"),
    "host-open-module-on-pre-turing": (crash(DRIVER), "driver-wrong-flavour"),
    "host-gpu-bound-to-vfio": (start(PLUGIN), "driver-not-loaded"),
    "host-vm-bar-unassigned": (crash(DRIVER), "gpu-bar-unassigned"),
    "host-gb10-memory-query": (crash(PLUGIN), "plugin-too-old"),
    "runtime-wrong-containerd-socket": (crash(TOOLKIT), "runtime-wrong-socket"),
    "runtime-dropin-version-above-root": (lambda c, text: c.host(error=text), "runtime-dropin-too-new"),
    "runtime-dropin-missing-runtime-type": (lambda c, text: c.no_sandbox("validator", text), "runtime-not-configured"),
    "runtime-template-not-toml": (crash(TOOLKIT), "runtime-config-is-template"),
    "runtime-binaryname-case-duplicate": (crash("toolkit-validation"), "runtime-not-injecting"),
    "runtime-nvml-unknown-after-daemon-reload": (app("crash"), "runtime-loses-gpus-on-reload"),
    "runtime-cdi-unresolvable": (app("fail_to_start"), "runtime-cdi-unresolvable"),
    "runtime-stale-driver-root": (start("toolkit-validation"), "runtime-stale-driver-root"),
    "runtime-plugin-runs-under-runc": (lambda _, text: Cluster(operator=False).offer({}).run(PLUGIN, text, ready=True), "runtime-not-injecting"),
    "operator-host-driver-conflict": (crash("k8s-driver-manager"), "driver-in-use"),
    "operator-driver-disabled-but-absent": (lambda c, text: c.configure(driver=OFF).run("driver-validation", text), "driver-missing"),
    "operator-driver-image-tag-missing": (pull(DRIVER), "driver-image-missing"),
    "operator-nfd-cannot-label": (lambda c, text: c.add_nfd().unlabel().run("worker", text, ready=True), "nfd-cannot-report"),
    "operator-driver-no-package-access": (crash(DRIVER), "driver-no-package-access"),
    "operator-registry-ca-untrusted": (pull(TOOLKIT), "image-pull-failed"),
    "operator-mig-pending-wedged": (lambda c, text: c.label({"nvidia.com/gpu.deploy.device-plugin": text}), "operands-paused"),
    "workload-driver-too-old": (app("fail_to_start"), "driver-too-old"),
    "workload-no-kernel-image": (app("crash"), "image-lacks-gpu-code"),
    "workload-admission-error-after-reboot": (app("reject"), "pod-admission-failed"),
}
# fmt: on


@pytest.fixture
def texts(shared):
    failures = yaml.safe_load((shared / "cases/failures.yml").read_text())
    return {failure["id"]: failure["signature"] for failure in failures}


@pytest.mark.parametrize("name", CASES)
def test_the_cause_comes_first(texts, name):
    arrange, code = CASES[name]
    assert arrange(Cluster(), texts[name]).codes()[0] == code
