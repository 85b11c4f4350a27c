"""What a log gives away: each known cause, its look-alikes, and the lines quoted when no rule knows."""

import re

import pytest

from plugins.module_utils._diagnosis import signatures
from plugins.module_utils._diagnosis.signatures import SIGNATURES
from plugins.module_utils._diagnosis.snapshot import LOG_BYTES
from tests.unit.clusters import DRIVER, EXPORTER, PLUGIN, TOOLKIT, Cluster

MANAGER, APP, UNKNOWN = "k8s-driver-manager", "workload", "unexplained-failure"
SHUTDOWN = "\nStopping NVIDIA persistence daemon...\nUnloading NVIDIA driver kernel modules...\n"
# A part of each signature's example, a source that it applies to, and a line from there that it must leave alone.
NEAR_MISSES = {
    "not signed": (DRIVER, "module verification failed: signature and/or required key missing - tainting kernel"),
    "open kernel": (DRIVER, "NVRM: loading NVIDIA UNIX Open Kernel Module"),
    "PCI I/O": (DRIVER, "pci 0000:01:00.0: BAR 1 [mem 0xf800000000-0xfbffffffff 64bit pref]"),
    "Nouveau": (DRIVER, "or if another driver, such as nouveau, is present"),
    "off the bus": (PLUGIN, "XidCriticalError: Xid=794"),
    "library version": (PLUGIN, "NVML library version: 570.195"),
    "fabric manager": (DRIVER, "Starting NVIDIA fabric manager daemon..."),
    "not yet init": (APP, "error code initialization error"),
    "verification failed at": (APP, "Volatile Uncorr. ECC"),
    "unrecognized": (DRIVER, "warning: the compiler differs from the one used to build the kernel"),
    "implicit": (DRIVER, "nv.c:10:5: warning: no previous prototype"),
    "NOT trusted": (DRIVER, "Updating certificates in /etc/ssl/certs..."),
    "failure resolving": (DRIVER, "Failed to download metadata for repo 'rhel-8-for-x86_64-baseos-eus-rpms'"),
    "Linux kernel version": (DRIVER, "Resolving Linux kernel version..."),
    "entitlement": (DRIVER, "Installing elfutils..."),
    "No devices were": (DRIVER, "Startup probe failed: NVIDIA kernel module not loaded"),
    "driver is in use": (MANAGER, "nvidia driver module is already loaded with refcount 236"),
    "driver not loaded": (PLUGIN, "nvml error: insufficient permissions"),
    "unable to dial": (TOOLKIT, "unable to dial: dial unix containerd.sock: connect: connection refused"),
    "keys cannot": (TOOLKIT, "unable to load config: (47, 2): duplicated tables"),
    "drop-in": ("containerd", "Wrote updated config to /etc/containerd/conf.d/99-nvidia.toml"),
    "Runtime.Name": ("sandbox", "create container failed validation: container.Spec must be set"),
    "unresolvable": (APP, "CDI devices injected"),
    "persistenced": (TOOLKIT, "Could not locate /nvidia-persistenced/socket: pattern not found"),
    "load library": (PLUGIN, "nvidia-container-cli.real: initialization error: driver rpc error: timed out"),
    "Unknown Error": (APP, "Failed to initialize NVML: Insufficient Permissions"),
    "$PATH": ("toolkit-validation", "error validating toolkit installation: nvidia-smi: exit status 9"),
    "NVML library": (PLUGIN, "Detected NVML platform: found NVML library"),
    "insufficient": (APP, "bash: python: command not found"),
    "dialing": ("worker", "failed to read net iface attribute speed"),
    "Service Unavailable": (MANAGER, 'Get "https://10.96.0.1:443/api": dial tcp 10.96.0.1:443: i/o timeout'),
    "replicas": (PLUGIN, "Loading configuration."),
    "specified config": ("config-manager-init", "No value set. Selecting default name: 'any'"),
    "device memory": (PLUGIN, "Ignoring error getting device memory: Not Supported"),
    "MIG": (PLUGIN, 'mig-strategy="mixed" is only supported with NVML'),
    "FS watcher": (PLUGIN, "failed to create FS watcher for /var/lib/kubelet: no such file or directory"),
    "unsatisfied": (APP, "NVIDIA_REQUIRE_CUDA=cuda>=11.4"),
    "no kernel image": (APP, "CUDA kernel errors might be asynchronously reported"),
    "exec format": (DRIVER, "modprobe: ERROR: could not insert 'nvidia': Exec format error"),
    "out of memory": (APP, "fatal error: runtime: out of memory"),
    "maximum request": ("kubelet", "invalid request: unknown device"),
    "no healthy": ("kubelet", "The node was low on resource: memory"),
    "bind:": (EXPORTER, "listen tcp :9400: bind: permission denied"),
    "nv-hostengine": (EXPORTER, "Attempting to connect to remote hostengine at nvidia-dcgm:5555\nDCGM initialized"),
    "serviceMonitor": ("helm", 'Warning: unknown field "spec.daemonsets.rollingUpdate"'),
    "ownership": ("helm", "cannot re-use a name that is still in use"),
}


@pytest.mark.parametrize("signature", SIGNATURES, ids=lambda signature: signature.code)
def test_each_signature_takes_its_example_and_leaves_a_near_miss(signature):
    [(source, near_miss)] = [row for part, row in NEAR_MISSES.items() if part in signature.example]
    assert signatures.match(source, f"before\n{signature.example}\nafter") == (signature, signature.example)
    assert signatures.match(source, near_miss) is None
    assert signatures.match(source, f"+ grep '{signature.example}'") is None
    assert bool(signatures.match(source, signature.example, running=True)) == signature.lingers
    assert not re.search(r"(?<!\\)[*+]", signature.pattern), "an unbounded repeat is slow on a long line"


@pytest.mark.parametrize(
    ("container", "log", "code"),
    [
        (DRIVER, "Loading of unsigned module is rejected\nERROR: Unable to load the kernel module", "driver-secure-boot"),
        (DRIVER, "Unable to determine if Secure Boot is enabled: No such file or directory", UNKNOWN),
        (DRIVER, "Temporary failure resolving 'x'\nCould not resolve Linux kernel version", "driver-no-package-access"),
        (DRIVER, "ERROR: Failed to update package cache.", "driver-no-package-access"),
        (DRIVER, "(No such file or directory).Could not resolve Linux kernel version", "driver-kernel-headers"),
        (DRIVER, "Failed to download metadata for repo 'rhocp-4.6'\nUnable to find a match: kernel-headers", "driver-kernel-headers"),
        (DRIVER, "cc: error: unrecognized command-line option\nCould not unload NVIDIA driver kernel modules", "driver-build-failed"),
        (DRIVER, "interface version 550.127.05 doesn't match with driver version 550.120", "fabric-manager-down"),
        (DRIVER, "NVRM: installed in this system is not supported by open\nRmInitAdapter failed!", "driver-wrong-flavour"),
        (DRIVER, "NVRM: GPU 000f:01:00.0: RmInitAdapter failed! (0x62:0x1a:2631)", "gpu-not-initialized"),
        (DRIVER, "NVRM: This PCI I/O region assigned to your NVIDIA device is invalid:", "gpu-bar-unassigned"),
        (DRIVER, "Unable to connect to the server: Service Unavailable", "proxy-catches-api"),
        (MANAGER, 'Get \\"https://10.96.0.1:443/api/v1/nodes/a\\": Forbidden', "proxy-catches-api"),
        (MANAGER, "level=fatal msg=failed to unload nouveau driver: resource busy", "nouveau-loaded"),
        (MANAGER, "Could not unload NVIDIA driver kernel modules, driver is in use", "driver-in-use"),
        (TOOLKIT, "Error: unable to load config: (6, 21): keys cannot contain { character", "runtime-config-is-template"),
        (TOOLKIT, "unable to dial: dial unix x.sock: connect: no such file or directory\nerror running nvidia-toolkit", "runtime-wrong-socket"),
        ("toolkit-validation", 'exec: \\"nvidia-smi\\": executable file not found in $PATH', "runtime-not-injecting"),
        ("cuda-validation", "(error code system not yet initialized)!", "fabric-manager-down"),
        ("cuda-validation", "(error code forward compatibility was attempted on non supported HW)!", "driver-too-old"),
        (PLUGIN, "nvml init failed: ERROR_LIBRARY_NOT_FOUND", "runtime-not-injecting"),
        (PLUGIN, "error starting plugins: invalid device discovery strategy", UNKNOWN),
        (PLUGIN, "error building device map: error getting device memory: Not Supported", "plugin-too-old"),
        (PLUGIN, "unable to load config: unable to validate flags: using MPS requires --mps-root", "plugin-config-invalid"),
        (EXPORTER, 'remote hostengine at nvidia-dcgm:5555"\nlevel=error msg="Encountered a failure."', "dcgm-unreachable"),
    ],
)  # fmt: skip
def test_a_cause_stands_before_the_lines_that_follow_it(container, log, code):
    assert Cluster().crash(container, log + SHUTDOWN).codes() == [code]


@pytest.mark.parametrize(
    ("said", "code"),
    [
        ("nvml error: driver/library version mismatch: unknown", "driver-library-mismatch"),
        ("nvml error: driver not loaded: unknown", "driver-not-loaded"),
        ("nvidia-container-cli.real: initialization error: load library failed: libnvidia-ml.so.1: no such file or directory", "runtime-stale-driver-root"),
        ("open /run/nvidia-persistenced/socket: no such file or directory", "runtime-cdi-stale"),
        ("unresolvable CDI devices management.nvidia.com/gpu=all", "runtime-cdi-unresolvable"),
        ("initialization error: driver rpc error: timed out: unknown", UNKNOWN),
    ],
)  # fmt: skip
def test_the_end_of_a_long_start_error_is_quoted(said, code):
    [finding] = Cluster().fail_to_start(PLUGIN, said).findings()
    assert (finding.code, finding.evidence[0].endswith(said)) == (code, True)


GO_STACK = "\n\ngoroutine 1 [running]:\nmain.(*a).Error(0xc0, {0x1, 0x2})\n\t/go/errors.go:52 +0x2\ngithub.com/b.Fail\n"
# Lines that start with > must be quoted, and no others.
UNKNOWN_LOGS = {
    "Go panic": f'{{\n  "failOnInitError": false,\n}}\n>panic: error getting GPU device minor number: Not Supported{GO_STACK}',
    "nil pointer": f">panic: runtime error: invalid memory address\n[signal SIGSEGV: segmentation violation]{GO_STACK}",
    "zap": f'INFO\tsetup\tno error yet\n>ERROR\tsetup\tproblem running manager\t{{"error": "leader election lost"}}{GO_STACK}',
    "logrus": 'level=info msg="Not collecting DCP metrics: Error getting supported metrics"\n'
    'level=warning msg="Skipping line 55: cannot use it"\n>level=fatal msg="Error watching fields: module not loaded"',
    "error at level info": 'level=info msg="creating symlinks"\n|  N/A  ERR! |\n'
    '>level=info msg="Error: error validating driver installation: failed to load module nvidia-uvm"\nis not ready',
    "two causes": '>Error: Failed to initialize NVML\n>level=fatal msg="Error starting nv-hostengine"',
    "klog": "W0102 1 a.go:1] failed to read speed\n>E0102 1 main.go:3] no plugins\nI0102 1 b.go:2] Failed. Retrying",
    "retries": "12:00 Could not register: deadline exceeded\n>12:01 Could not register: deadline exceeded\nDone",
    "set -x": "+ trap 'echo failed' EXIT\n>extract-vmlinux: Cannot find vmlinux.\n+ echo 'Could not locate it'\n"
    f">Could not locate Linux kernel version string\n+ return 1\n+ _shutdown{SHUTDOWN}",
    "installer": "cc -Wno-error -Werror=date-time -c nv.c\nWARNING: Unable to determine the path\n"
    ">ERROR: Unable to open 'kernel/dkms.conf' for copying (No such file or directory)\n[  61.8] audit: denied\n"
    f"make[1]: *** [modules] Error 2\nERROR: Installation has failed.{SHUTDOWN}",
    "Python": "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\n    raise KeyError(name)\n"
    ">KeyError: 'HOME'\n\nDuring handling of the above exception, another exception occurred:\n"
    ">torch.cuda.DeferredCudaCallError: lazy call",
    "colours": "\x1b[36mINFO\x1b[0m[0000] failed once\n>FATA[0001] no driver root",
    "nothing tells": f"one step\n>Installing modules...\n>Unknown option: fabricmanager.cfg{SHUTDOWN}",
    "much is wrong": ">error: a\nerror: b\n>FATAL: c\nerror: d\n>error: e\n>error: f",
}  # fmt: skip


def quoted(cluster):
    [finding] = cluster.findings()
    assert finding.code == UNKNOWN
    return [line.partition(": ")[2] for line in finding.evidence]


@pytest.mark.parametrize("log", UNKNOWN_LOGS.values(), ids=UNKNOWN_LOGS)
def test_the_lines_that_matter(log):
    cluster = Cluster().crash(EXPORTER, re.sub("(?m)^>", "", log))
    assert quoted(cluster) == re.findall("(?m)^>(.*)", log)


def test_a_stack_inside_a_line_is_left_out():
    log = '{"level":"error","error":"i/o timeout","stacktrace":"main.main\\n\\t/main.go:63"}'
    assert quoted(Cluster().crash(EXPORTER, log)) == ['{"level":"error","error":"i/o timeout"']


def test_running_out_of_memory_is_the_cause_whatever_the_log_says():
    [finding] = Cluster().crash(DRIVER, "Could not connect to x", reason="OOMKilled", exitCode=137).findings()
    assert finding.summary == "the container nvidia-driver-ctr ended with OOMKilled, exit code 137"
    assert "memory limit" in finding.fix


@pytest.mark.parametrize(("code", "ago", "shown"), [(0, 6, True), (137, 6, True), (1, 6, False), (0, 600, False)])
def test_the_probe_that_ended_a_container_is_quoted(code, ago, shown):
    cluster = (
        Cluster().crash(EXPORTER, "Starting", exitCode=code).event(EXPORTER, "Unhealthy", "probe failed: 503", ago)
    )
    assert quoted(cluster) == ["Starting", *["probe failed: 503"] * shown]


@pytest.mark.parametrize("part", ["a", ".", "( ", "unable to dial ", "libcuda.so.580 ", "://a:", "error 1\n", "\x1b[1"])
@pytest.mark.parametrize("container", [DRIVER, TOOLKIT, PLUGIN])
def test_a_huge_log_gives_a_short_quote(container, part):
    seen = quoted(Cluster().crash(container, part * (LOG_BYTES // len(part))))
    assert 0 < len("".join(seen)) < 2000


@pytest.mark.parametrize("ending", ["", " Temporary failure resolving"])
def test_no_cut_bares_a_password(ending):
    for padding in range(150, 260, 5):
        log = f"error {'a' * 400} http://me:hunter2@proxy {'b' * padding}{ending} {'c' * 300 * bool(ending)}"
        assert "nter2" not in str(Cluster().crash(DRIVER, log).findings())
