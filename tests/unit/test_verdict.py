"""Whole snapshots as findings. Each rule has a row that fires it, and after it a near miss."""

import pytest

from plugins.module_utils._diagnosis import bundle, verdict
from plugins.module_utils._diagnosis.layers.helm import DESCRIPTION
from plugins.module_utils._findings import by_cause, errors, render
from tests.unit.builders import NFD
from tests.unit.clusters import DRIVER, EXPORTER, NO_HANDLER, PLUGIN, TOOLKIT, Cluster, named

BUSY, UNKNOWN = "node-in-progress", "unexplained-failure"
DEPLOY, HOUR = "nvidia.com/gpu.deploy.", 3600
NO_SMI = '"nvidia-smi": executable file not found in $PATH'
NO_SOCKET = "unable to dial: connect: no such file or directory"
NO_MASTER = "transport: Error while dialing dial tcp: lookup master: no such host"
RETRYING = "failed to validate the driver, retrying after 5 seconds"
NO_CUDA = "(error code CUDA driver version is insufficient for CUDA runtime version)!"
OFF, MONITORED = {"enabled": False}, {"serviceMonitor": {"enabled": True}}
CLASSES = [named("nvidia", handler="nvidia")]


def xid(number):
    return f"XidCriticalError: Xid={number} on Device=GPU-1; marking device as unhealthy."


def change(cluster, item, **fields):
    item.update(fields)
    return cluster


def policy_error(cluster, reason, message):
    error = {"type": "Error", "status": "True", "reason": reason, "message": message}
    return change(cluster, cluster.policy["status"], conditions=[error])


def undeployed(cluster, container):
    del cluster.daemonsets[container]
    return cluster.drop(container)


def refused(cluster, scheduled):
    item = cluster.daemonsets[DRIVER]
    item["status"]["currentNumberScheduled"] = scheduled
    return cluster.drop(DRIVER).event(item, "FailedCreate", "is forbidden: PodSecurityPolicy: unable to admit pod")


def drivers(cluster, selector, **status):
    cluster.configure(driver={"useNvidiaDriverCRD": True})
    return undeployed(cluster, DRIVER).has(NVIDIADriver=[named("a", spec={"nodeSelector": selector}, status=status)])


def two_systems(image):
    cluster = Cluster("gpu-1", "gpu-2").label({"feature.node.kubernetes.io/system-os_release.VERSION_ID": "22.04"})
    cluster.pod(DRIVER)["spec"]["containers"] = [{"name": DRIVER, "image": f"nvcr.io/nvidia/driver:580.1-{image}"}]
    return cluster.crash(DRIVER, "Could not resolve Linux kernel version")


def old_namespace(cluster, **status):
    cluster.daemonsets[DRIVER]["metadata"]["namespace"] = "gpu-operator-resources"
    return change(cluster, cluster.policy["status"], **status)


def operator(replicas):
    return [named("gpu-operator", spec={"replicas": replicas, "selector": {"matchLabels": {"app": "gpu-operator"}}})]


def with_operator_pod(cluster):
    return change(cluster.add_pod("op"), cluster.pod("op")["metadata"], labels={"app": "gpu-operator"})


def validating(cluster):
    cluster.run("cuda-validation").add_pod("one-shot").crash("one-shot", "GPU is lost")
    return change(cluster, cluster.pod("one-shot")["metadata"], labels={"app": "nvidia-cuda-validator"})


def revisions(*statuses, said=""):
    labels = (
        {"owner": "helm", "name": "gpu-operator", "version": str(9 + n), "status": status}
        for n, status in enumerate(statuses)
    )
    return [named("s", labels=item, annotations={DESCRIPTION: said}) for item in labels]


def prometheus(cluster, labels):
    spec = {"serviceMonitorSelector": {"matchLabels": {"release": "kps"}}}
    return cluster.has(Prometheus=[named("p", spec=spec)], ServiceMonitor=[named(EXPORTER, labels=labels)])


def standalone(*names):
    return Cluster(*names, operator=False)


# fmt: off
CLUSTERS = [
    (lambda c: c, ""),
    # Host
    (lambda c: c.offer(1, 2).run(PLUGIN, xid(79), ready=True), "gpu-lost"),
    (lambda c: c.offer(1, 2).run(PLUGIN, xid(48), ready=True), "gpu-count-mismatch"),
    (lambda c: c.run(PLUGIN, xid(79), ready=True), ""),
    (lambda c: change(c.host().crash(PLUGIN), vars(c.hosts["gpu-1"].driver), version="1", library_version="2"), "driver-library-mismatch"),
    (lambda c: c.host(), ""),
    (lambda c: change(c, c.node["status"], conditions=[]).crash(PLUGIN), "node-not-ready"),
    # Driver
    (lambda c: c.configure(driver=OFF).run("driver-validation", RETRYING), "driver-missing"),
    (lambda c: c.configure(driver=OFF).host("none").run("driver-validation"), "driver-missing"),
    (lambda c: c.configure(driver=OFF).run("driver-validation"), BUSY),
    (lambda c: c.run(DRIVER).run("driver-validation", RETRYING), BUSY),
    (lambda c: c.label({"nvidia.com/gpu-driver-upgrade-state": "upgrade-failed"}), "driver-upgrade-failed"),
    (lambda c: c.label({"nvidia.com/gpu-driver-upgrade-state": "upgrade-done"}), ""),
    (lambda _: two_systems("ubuntu24.04"), "driver-mixed-os"),
    (lambda _: two_systems("ubuntu22.04"), "driver-kernel-headers"),
    (lambda c: drivers(c, {"pool": "other"}), "driver-not-selected"),
    (lambda c: drivers(c, {}, conditions=[{"type": "Error", "status": "True"}]), "driver-not-selected"),
    (lambda c: drivers(c, {}), BUSY),
    (lambda c: c.run(DRIVER).event(DRIVER, "Unhealthy", "Startup probe failed: No devices were found"), "gpu-not-initialized"),
    (lambda c: c.run(DRIVER).event(DRIVER, "Unhealthy", "Startup probe failed: No devices were found", 600), BUSY),
    (lambda c: c.wait(DRIVER, "ImagePullBackOff").event(DRIVER, "Failed", "nvcr.io/x:1: not found"), "driver-image-missing"),
    (lambda c: c.wait(DRIVER, "ErrImagePull", "x509: certificate signed by unknown authority"), "image-pull-failed"),
    # Runtime
    (lambda c: c.host(error="drop-in config version 4 higher than root config version 2"), "runtime-dropin-too-new"),
    (lambda c: c.host(error="toml: duplicated tables"), "runtime-config-invalid"),
    (lambda c: c.no_sandbox("validator", "container.Runtime.Name must be set"), "runtime-not-configured"),
    (lambda c: c.no_sandbox("validator", "failed to setup network"), "pod-sandbox-failed"),
    (lambda c: c.configure(toolkit=OFF).no_sandbox("validator", NO_HANDLER), "runtime-not-configured"),
    (lambda c: c.configure(toolkit=OFF).no_sandbox("validator", NO_HANDLER, HOUR), BUSY),
    (lambda c: change(c.configure(toolkit=OFF).no_sandbox("validator", NO_HANDLER), c.pod("validator")["status"], podIP="a"), BUSY),
    (lambda c: c.set("config-manager-init", {"waiting": {}}, seconds=600), "container-not-started"),
    (lambda c: c.set("config-manager-init", {"waiting": {}}, seconds=5), BUSY),
    (lambda c: c.wait(PLUGIN, "CreateContainerError", "unresolvable CDI devices"), "runtime-cdi-unresolvable"),
    (lambda c: c.wait(PLUGIN, "CreateContainerConfigError", "no such secret"), "container-not-created"),
    (lambda c: c.wait(PLUGIN, "ContainerCreating").event(PLUGIN, "FailedMount", 'configmap "a" not found'), "pod-volume-missing"),
    (lambda c: c.wait(PLUGIN, "ContainerCreating").event(PLUGIN, "FailedMount", "failed to sync cache"), BUSY),
    # Crash loops, caught while they run, and containers that are well again
    (lambda c: c.run(DRIVER, seconds=20, restarts=3, lasted=200, previous="Key was rejected by service"), "driver-secure-boot"),
    (lambda c: c.run(DRIVER, seconds=20, restarts=3, lasted=200), UNKNOWN),
    (lambda c: c.run(DRIVER, seconds=20, restarts=1, lasted=200), BUSY),
    (lambda c: c.run(DRIVER, seconds=20, restarts=3, lasted=24 * HOUR), BUSY),
    (lambda c: c.run(TOOLKIT, seconds=9, ready=True, restarts=5, previous=NO_SOCKET).no_sandbox("validator", NO_HANDLER), "runtime-wrong-socket"),
    (lambda c: c.run(TOOLKIT, seconds=9, ready=True, restarts=5, previous=NO_SOCKET).crash("toolkit-validation", NO_SMI), "runtime-wrong-socket"),
    (lambda c: c.run(TOOLKIT, seconds=99, ready=True, restarts=5, previous=NO_SOCKET).crash("toolkit-validation", NO_SMI), "runtime-not-injecting"),
    (lambda c: c.run(PLUGIN, ready=True, restarts=1, previous="unable to load config"), ""),
    (lambda c: change(c.crash(PLUGIN), c.pod(PLUGIN)["status"]["containerStatuses"][0], state={"waiting": {"reason": "PodInitializing"}}), BUSY),
    (lambda c: c.run(DRIVER, seconds=HOUR), UNKNOWN),
    (lambda c: c.run(DRIVER, seconds=600).run("driver-validation", seconds=HOUR), BUSY),
    # Operator and NFD
    (lambda c: c.has(Deployment=operator(0)).crash(PLUGIN), f"operator-stopped {UNKNOWN}"),
    (lambda c: c.has(Deployment=operator(1)), ""),
    (lambda c: with_operator_pod(c).crash("op"), UNKNOWN),
    (lambda c: with_operator_pod(c).run("op", seconds=5, ready=True, restarts=6), UNKNOWN),
    (lambda c: with_operator_pod(c).run("op", seconds=500, ready=True, restarts=6, lasted=900), ""),
    (lambda c: c.has(ClusterPolicy=[named("second"), c.policy]), "policy-duplicate"),
    (lambda c: policy_error(undeployed(c, PLUGIN), "ReconcileFailed", "no"), "operator-reconcile-failed"),
    (lambda c: policy_error(undeployed(c, PLUGIN), "OperandNotReady", "no"), BUSY),
    (lambda c: refused(c, 0), "pod-refused"),
    (lambda c: refused(c, 1), BUSY),
    (lambda c: c.drop(DRIVER).taint("team"), "node-taint-not-tolerated"),
    (lambda c: c.drop(DRIVER).taint("node.kubernetes.io/not-ready"), BUSY),
    (validating, "gpu-lost"),
    (lambda c: validating(c).run("toolkit-validation"), BUSY),
    (lambda c: validating(c).run("validator", ready=True), ""),
    (lambda c: c.label({f"{DEPLOY}operands": "false"}).drop(DRIVER), "node-operands-disabled"),
    (lambda c: c.label({"nvidia.com/mig.config.state": "failed"}), "mig-config-failed"),
    (lambda c: c.label({"nvidia.com/mig.config.state": "pending"}), BUSY),
    (lambda c: c.label({"nvidia.com/mig.config.state": "success"}), ""),
    (lambda c: c.label({f"{DEPLOY}device-plugin": "paused-for-mig-change"}).drop(PLUGIN).offer(0), "operands-paused"),
    (lambda c: c.label({f"{DEPLOY}device-plugin": "paused-for-driver-upgrade"}).run("k8s-driver-manager"), BUSY),
    (lambda c: c.unlabel(NFD), "no-gpu-nodes"),
    (lambda c: c.unlabel(NFD).host(), "gpu-not-labelled"),
    (lambda c: c.add_nfd().unlabel().run("worker", NO_MASTER, ready=True), "nfd-cannot-report no-gpu-nodes"),
    (lambda c: c.add_nfd().unlabel().crash("worker", NO_MASTER), "nfd-cannot-report no-gpu-nodes"),
    (lambda c: c.add_nfd().unlabel().drop("worker").taint("team"), "node-taint-not-tolerated no-gpu-nodes"),
    (lambda _: Cluster("gpu-1", "gpu-2").add_nfd().unlabel().run("worker", NO_MASTER, ready=True), "nfd-cannot-report"),
    (lambda c: c.add_nfd().run("worker", NO_MASTER, ready=True), ""),
    (lambda c: c.add_nfd().add_daemonset("other", ["nfd-worker"]), "nfd-duplicate"),
    (old_namespace, "operator-too-old"),
    (lambda c: old_namespace(c, conditions=[{"type": "Ready", "status": "True"}]), ""),
    # Device plugins
    (lambda c: c.add_daemonset("second", [PLUGIN]), "plugin-duplicate"),
    (lambda c: c.add_daemonset("mps", ["mps-control-daemon"]), ""),
    (lambda _: standalone(), ""),
    (lambda _: standalone().offer({}).drop(PLUGIN), "plugin-missing"),
    (lambda _: standalone().offer({}).run(PLUGIN, "Incompatible strategy detected auto", ready=True), "runtime-not-injecting"),
    (lambda _: standalone().unlabel().run(PLUGIN, "could not load NVML library", ready=True), "runtime-not-injecting no-gpu-nodes"),
    (lambda _: standalone("cpu-1", "gpu-1").unlabel().run(PLUGIN, "could not load NVML library", ready=True), ""),
    (lambda _: standalone().offer(0, 2).crash(PLUGIN, "unable to load config"), "plugin-config-invalid"),
    (lambda _: standalone().offer(0, 2).run(PLUGIN, seconds=600, ready=True), "gpus-not-allocatable"),
    (lambda _: standalone().offer(0, 2).run(PLUGIN, "E0423 error waiting for MPS daemon", seconds=600, ready=True), UNKNOWN),
    (lambda _: standalone().offer(0, 2).run(PLUGIN, seconds=5, ready=True), BUSY),
    # Helm
    (lambda c: c.has(Secret=revisions("deployed", "pending-upgrade")), "release-pending"),
    (lambda c: c.has(Secret=revisions("deployed", "failed")), "helm-failed"),
    (lambda c: c.has(Secret=revisions("failed", said="field not declared in schema")), "crd-stale"),
    (lambda c: c.has(Secret=revisions("failed", said="invalid ownership metadata")), "release-objects-taken"),
    (lambda c: c.has(Secret=revisions("failed", "deployed")), ""),
    # Monitoring
    (lambda c: change(c.configure(dcgmExporter=MONITORED), c.options, absent=["ServiceMonitor"]), "servicemonitor-crd-missing"),
    (lambda c: change(c.configure(dcgmExporter={"enabled": True}), c.options, absent=["ServiceMonitor"]), ""),
    (lambda c: change(c.configure(dcgmExporter=MONITORED), c.options, partial=True), ""),
    (lambda c: prometheus(c.configure(dcgmExporter={"enabled": True}), {}), "servicemonitor-absent"),
    (lambda c: prometheus(c.configure(dcgmExporter=OFF), {}), ""),
    (lambda c: prometheus(c.configure(dcgmExporter=MONITORED), {}), "servicemonitor-not-selected"),
    (lambda c: prometheus(c.configure(dcgmExporter=MONITORED), {"release": "kps"}), ""),
    (lambda c: change(c, c.options, unread=["pods"]), "diagnosis-partial"),
]


def app(cluster, gpus=1, **spec):
    return cluster.add_pod("app", gpus, **spec)


def phase(cluster, name):
    return change(cluster, cluster.pod("app")["status"], phase=name)


def pending(cluster, gpus=1, **spec):
    status = {"phase": "Pending", "conditions": [{"type": "PodScheduled", "reason": "Unschedulable", "message": "0/1"}]}
    return change(app(cluster, gpus, nodeName="", **spec), cluster.pod("app"), status=status)


PODS = [
    (app, "pod-healthy"),
    (lambda c: app(c).run("app", NO_CUDA, ready=True, restarts=1), "pod-healthy"),
    (lambda c: phase(app(c), "Succeeded"), "pod-completed"),
    (lambda c: phase(app(c, None), "Succeeded"), "pod-requests-no-gpu"),
    (lambda c: app(c, None).crash("app", "no CUDA-capable device is detected"), "pod-requests-no-gpu"),
    (lambda c: app(c, 0).crash("app", "KeyError: 'HOME'"), f"pod-requests-no-gpu {UNKNOWN}"),
    (lambda c: pending(c.offer({}).crash(PLUGIN, "unable to load config")), "plugin-config-invalid gpus-not-allocatable"),
    (lambda c: pending(c.offer({"nvidia.com/gpu.shared": "4"})), "gpu-resource-renamed"),
    (lambda c: pending(c, nodeSelector={"pool": "other"}), "pod-selects-no-gpu-node"),
    (lambda c: pending(c.taint("team")), "pod-taint-not-tolerated"),
    (lambda c: pending(c.taint("team"), tolerations=[{"operator": "Exists"}]), "pod-unschedulable"),
    (lambda c: pending(c, 3), "pod-requests-too-many-gpus"),
    (lambda c: pending(c.add_pod("other", 2)), "gpus-all-taken"),
    (lambda c: pending(c.add_pod("other", 1)), "pod-unschedulable"),
    (lambda c: pending(c.add_pod("other", 2).reject("other", "")), "pod-unschedulable"),
    (lambda c: app(c.has(RuntimeClass=CLASSES)).crash("app", NO_CUDA), "pod-lacks-runtime-class"),
    (lambda c: app(c.has(RuntimeClass=CLASSES), runtimeClassName="nvidia").crash("app", NO_CUDA), "runtime-not-injecting"),
    (lambda c: app(c.has(RuntimeClass=CLASSES).host(default="nvidia")).crash("app", NO_CUDA), "runtime-not-injecting"),
    (lambda c: app(c).no_sandbox("app", NO_HANDLER), "runtime-not-configured"),
    (lambda c: app(c).fail_to_start("app", "requirement error: unsatisfied condition: cuda>=11.0"), "driver-too-old"),
    (lambda c: app(c).crash("app", "RuntimeError: CUDA error: no kernel image is available"), "image-lacks-gpu-code"),
    (lambda c: app(c).run("app", seconds=2, ready=True, restarts=5, previous="CUDA out of memory"), "gpu-out-of-memory"),
    (lambda c: app(c).run("app", "Failed to initialize NVML: Unknown Error"), "runtime-loses-gpus-on-reload"),
    (lambda c: app(c).reject("app", "Allocate failed due to no healthy devices present"), "pod-admission-failed"),
    (lambda c: app(c).reject("app", "unable to get device link information: error getting device"), "gpu-lost"),
    (lambda c: app(c).reject("app", "unable to get device link information: error calling nvml.Init: Unknown Error"), "runtime-loses-gpus-on-reload"),
    (lambda c: app(c).reject("app", "The node was low on memory"), UNKNOWN),
]
# fmt: on


@pytest.mark.parametrize(("arrange", "codes"), [*CLUSTERS, *PODS])
def test_rules(arrange, codes):
    assert arrange(Cluster()).codes() == codes.split()


def test_who_holds_the_gpus_is_said():
    [finding] = pending(Cluster().add_pod("other", 2)).findings()
    assert "pod gpu-operator/other-gpu-1 holds 2 on gpu-1" in finding.evidence


def test_a_container_that_never_gets_ready_is_quoted():
    cluster = Cluster().run(DRIVER, "Installing\nCould not start the daemon\nDone", seconds=HOUR)
    [finding] = cluster.event(DRIVER, "Unhealthy", "Startup probe failed:\nnvidia-smi failed").findings()
    assert [line.partition(": ")[2] for line in finding.evidence[1:]] == [
        "Could not start the daemon",
        "Startup probe failed: nvidia-smi failed",
    ]


def test_v1_8_that_was_told_the_wrong_runtime():
    cluster = old_namespace(Cluster()).configure(operator={"defaultRuntime": "docker"}).host(config_path="config.toml")
    cause, old = cluster.crash("toolkit-validation", NO_SMI).run("config-manager-init").offer(0, 1).findings()
    assert (cause.code, old.code, old.severity) == ("runtime-not-injecting", "operator-too-old", "warning")
    assert cause.evidence[1:] == (
        "config.toml: there is no handler nvidia, and the default is runc",
        "operator v1.8 configures docker (operator.defaultRuntime), and the kubelet uses containerd://2.1.4",
        "also explains: 1 pod waiting in Init:0/1",
    )


def test_pods_alone_are_enough():
    snapshot = Cluster().crash(PLUGIN, "unable to load config").snapshot()
    snapshot.objects = {"Pod": snapshot.objects["Pod"]}
    assert [(item.code, item.node) for item in verdict.diagnose(snapshot)] == [("plugin-config-invalid", "gpu-1")]


def test_only_the_nodes_asked_for():
    snapshot = Cluster("gpu-1", "gpu-2").crash(PLUGIN).snapshot()
    assert [len(verdict.diagnose(snapshot, [name])) for name in ("gpu-1", "gpu-2")] == [1, 0]


@pytest.mark.parametrize(
    "arrange",
    [
        lambda c, n: c.crash(DRIVER, f"Temporary failure resolving '{n}'").no_sandbox("validator", NO_HANDLER),
        lambda c, n: c.crash(PLUGIN, f"panic: {n}") if n % 2 else c.run(PLUGIN, seconds=1, restarts=n + 3),
        lambda c, n: c.wait(TOOLKIT, "ErrImagePull", f"dial tcp 10.0.0.{n}"),
        lambda c, n: c.offer(1 + n % 7, 8),
        lambda c, n: c.run(DRIVER, seconds=HOUR + n),
        lambda c, _: c.drop(DRIVER).taint("team"),
    ],
)
def test_one_cause_on_200_nodes_is_one_message(arrange):
    cluster = Cluster(*(f"gpu-{number:03}" for number in range(200)))
    for number, name in enumerate(cluster.nodes):
        cluster.on = name
        arrange(cluster, number)
    [group] = by_cause(cluster.findings())
    assert (len(group), "gpu-007 and 192 more: " in render(group)) == (200, True)


@pytest.mark.parametrize(
    ("recording", "expected"),
    [
        ("ready", []),
        ("no-gpu-nodes", [("no-gpu-nodes", None)]),
        ("ready-but-tainted-node", [("node-taint-not-tolerated", "gpu-2")]),
        ("servicemonitor-crd-missing", [("no-gpu-nodes", None), ("servicemonitor-crd-missing", None)]),
        ("images-unreachable", [("image-pull-failed", "gpu-1")]),
        ("toolkit-validation-fails", [("runtime-not-injecting", "gpu-1")]),
        ("device-plugin-crashes", [("plugin-config-invalid", "gpu-1")]),
    ],
)
def test_recordings(shared, recording, expected):
    findings = verdict.diagnose(bundle.load(shared / "recordings/operator" / recording))
    assert [(finding.code, finding.node) for finding in errors(findings)] == expected
