"""What certainly is a competing program and nothing else: in a pod, in a unit, in a static pod's file."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._host import exporters
from plugins.module_utils._programs import DCGM, DISCOVERY, EXPORTER, OTHER, PLUGIN, in_pod

IMAGE, PLUGIN_IMAGE = "nvcr.io/nvidia/k8s/dcgm-exporter:4.5.3-4.8.2", "nvcr.io/nvidia/k8s-device-plugin:v0.17.0"
UNCERTAIN = "uncertain"


def container(image=IMAGE, *command, **more):
    return {"name": "main", "image": image, **({"command": list(command)} if command else {}), **more}


def script(text, image=IMAGE):
    return container(image, "/bin/bash", "-c", args=[text])


def alone(*containers, init=()):
    return {"containers": list(containers), "initContainers": list(init)}


CONFIG_MANAGER = container(PLUGIN_IMAGE, "config-manager")
PODS = [
    (alone(container(args=["-f", "/etc/dcgm-exporter/default-counters.csv"])), DCGM),
    (alone(container("mirror.example.com/rancher/mirrored-nvidia-dcgm-exporter:3")), DCGM),
    (alone(container("example.com/metrics:1", "tini", "--", "env", "A=b", "/usr/bin/dcgm-exporter")), DCGM),
    (alone(script("hostname $NODE_NAME; dcgm-exporter -r $(NODE_IP) -f /etc/counters.csv")), DCGM),
    (alone(script("set -e\n# Wait.\nuntil [ -f /x ]; do sleep 5; done\nexec dcgm-exporter \\\n -f x 2>&1")), DCGM),
    (alone(container(IMAGE, "bash", "-euo", "pipefail", "-c", "dcgm-exporter")), DCGM),
    (alone(script("nv-hostengine -n & sleep 3 && dcgm-exporter")), DCGM),
    (alone(container(), container("nvcr.io/nvidia/cloud-native/dcgm:3"), container("quay.io/kube-rbac-proxy")), DCGM),
    (alone(container(), init=[script("until [ -f /ready ]; do echo waiting; sleep 5; done", "busybox")]), DCGM),
    (alone(container(PLUGIN_IMAGE)), PLUGIN),
    (alone(CONFIG_MANAGER, container(PLUGIN_IMAGE, "nvidia-device-plugin"), init=[CONFIG_MANAGER]), PLUGIN),
    (alone(container(PLUGIN_IMAGE, "mps-control-daemon"), init=[script("cp a b", PLUGIN_IMAGE)]), PLUGIN),
    (alone(container("corp/k8s-device-plugin:1", name="nvidia-device-plugin-ctr")), PLUGIN),
    (alone(container(PLUGIN_IMAGE, "/usr/bin/gpu-feature-discovery")), DISCOVERY),
    (alone(container("utkuozdemir/nvidia_gpu_exporter:1.2")), EXPORTER),
    (alone(script("dcgm-exporter -f x & python train.py", "pytorch")), UNCERTAIN),
    (alone(script("dcgm-exporter & sleep 60")), UNCERTAIN),
    (alone(script("(while true; do echo work; sleep 1; done) & exec dcgm-exporter")), UNCERTAIN),
    (alone(script("python train.py&&dcgm-exporter")), UNCERTAIN),
    (alone(script("sleep infinity; dcgm-exporter")), UNCERTAIN),
    (alone(script("dcgm-exporter | ship-logs")), UNCERTAIN),
    (alone(script('echo "$(python train.py)"; dcgm-exporter')), UNCERTAIN),
    (alone(script("if [ $ROLE = x ]; then exec dcgm-exporter; else exec train; fi")), UNCERTAIN),
    (alone(script("dcgm-exporter 'unclosed")), UNCERTAIN),
    (alone(script("dcgmi diag -r 3")), UNCERTAIN),
    (alone(container(IMAGE, "/scripts/burn-in.sh")), UNCERTAIN),
    (alone(container(IMAGE, "bash")), UNCERTAIN),
    (alone(container(args=["dcgmi", "diag"])), UNCERTAIN),
    (alone(container("corp/app:1", env=[{"name": "DCGM_EXPORTER_INTERVAL"}])), UNCERTAIN),
    (alone(container("corp/pytorch-with-dcgm-exporter:1")), UNCERTAIN),
    (alone(container("corp/tools", "restart-dcgm-exporter")), UNCERTAIN),
    (alone(container("corp/k8s-device-plugin:1")), UNCERTAIN),
    (alone(container(), container(IMAGE, "dcgmi", "diag")), UNCERTAIN),
    (alone(container(), container("nvcr.io/nvidia/cloud-native/dcgm:3", "dcgmi", "diag")), UNCERTAIN),
    (alone(container(), init=[container(IMAGE, "dcgmi", "diag")]), UNCERTAIN),
    (alone(container(), container("corp/proxy:1")), UNCERTAIN),
    (alone(container(), container(PLUGIN_IMAGE)), UNCERTAIN),
    (alone(container(), init=[container("corp/trainer", restartPolicy="Always")]), UNCERTAIN),
    (alone(container(PLUGIN_IMAGE), init=[container("corp/driver-installer")]), UNCERTAIN),
    (alone(container(IMAGE, "dcgmi", "diag", "-r", "3")), OTHER),
    (alone(container("corp/app"), init=[container()]), OTHER),
    (alone(script("echo exec dcgm-exporter; curl http://dcgm-exporter", "curl")), OTHER),
    (alone(container("corp/app", "bash", "/check.sh", "-c", "dcgm-exporter")), OTHER),
    (alone(container("corp/app", "python", "-c", "dcgm-exporter")), OTHER),
    ({**alone(container("rocm/k8s-device-plugin")), "tolerations": [{"key": "nvidia.com/gpu"}]}, OTHER),
]


def verdict(spec):
    found, strangers = in_pod(spec)
    return UNCERTAIN if found.doubts or found.others or strangers else found.program


def on_host(root):
    return [UNCERTAIN if item.doubts or item.others else item.program for item in exporters.find(root, "/pods")]


def write(root, name, text):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_text(text)


@pytest.mark.parametrize(("spec", "expected"), PODS)
def test_a_pod(spec, expected):
    assert verdict(spec) == expected


@given(
    st.permutations(["dcgm-exporter -f x", "./train --epochs 3", "cd /tmp", "sleep 1"]),
    st.lists(st.sampled_from([";", " ; ", "&", " & ", "&&", " || ", "|", "\n", " &\n"]), min_size=3, max_size=3),
)
def test_other_work_is_seen_wherever_it_stands_in_a_script(commands, joints):
    text = "".join(command + joint for command, joint in zip(commands, [*joints, ""], strict=True))
    assert verdict(alone(script(text))) == UNCERTAIN


@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump, lambda pod: yaml.safe_dump(pod, default_flow_style=None)])
@pytest.mark.parametrize(("spec", "expected"), PODS)
def test_a_static_pod_is_never_more_certain_than_the_same_pod(tmp_path, dump, spec, expected):
    write(tmp_path, "pods/pod.yaml", dump({"kind": "Pod", "spec": json.loads(json.dumps(spec))}))
    assert on_host(tmp_path) in ([expected], [UNCERTAIN], *([[]] if expected in (OTHER, UNCERTAIN) else []))


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ("", DCGM),
        ('      args: ["-f", "/etc/a.csv"]  # Ours.\n      ports:\n        - containerPort: 9400\n', DCGM),
        ("      livenessProbe:\n        exec:\n          command: [curl, localhost]\n", DCGM),
        ("      command: [sh, -c]\n      args:\n        - |\n          sleep 1\n          exec dcgm-exporter\n", DCGM),
        ("      command: [sh, -c]\n      args:\n        - |\n          dcgm-exporter &\n          train\n", UNCERTAIN),
        ("      resources:\n        limits:\n          nvidia.com/gpu: 1\n", UNCERTAIN),
    ],
)
def test_a_static_pod_as_people_write_it(tmp_path, more, expected):
    write(tmp_path, "pods/pod.yaml", f'spec:\n  containers:\n    - name: main\n      image: "{IMAGE}"\n{more}')
    assert on_host(tmp_path) == [expected]


RUN = "ExecStart=/usr/bin/docker run --rm --gpus all --cap-add SYS_ADMIN --name %n -p 9400:9400"


@pytest.mark.parametrize(
    ("lines", "drop_in", "expected"),
    [
        ("ExecStart=/usr/bin/dcgm-exporter \\\n  -f /etc/x.csv", "", [DCGM]),
        ("ExecStartPre=/bin/mkdir -p /run/x\nExecStart=/usr/bin/snap run dcgm.dcgm-exporter", "", [DCGM]),
        (f"ExecStartPre=-docker rm -f %n\nExecStartPre=docker pull {IMAGE}\n{RUN} {IMAGE} -f x", "", [DCGM]),
        (f"{RUN} {IMAGE}\nExecStop=/usr/bin/docker stop -t 10 metrics.service", "", [DCGM]),
        (f"ExecStart=/usr/bin/ctr run --rm --net-host --gpus 0 {IMAGE} metrics", "", [DCGM]),
        ("ExecStart=/usr/bin/old", "ExecStart=\nExecStart=/usr/bin/dcgm-exporter", [DCGM]),
        ("ExecStart=/usr/bin/dcgm-exporter\nExecStart=/opt/train", "", [UNCERTAIN]),
        ("ExecStart=/usr/bin/dcgm-exporter ; /opt/train", "", [UNCERTAIN]),
        ("ExecStart=/usr/bin/dcgm-exporter", "ExecStartPost=/opt/start-agent", [UNCERTAIN]),
        ("ExecStartPre=/usr/bin/nvidia-smi -mig 1\nExecStart=/usr/bin/dcgm-exporter", "", [UNCERTAIN]),
        ("ExecStart=/usr/bin/dcgm-exporter\nExecStopPost=/bin/systemctl stop slurmd", "", [UNCERTAIN]),
        ("ExecStart=/usr/bin/dcgm-exporter\n[Install]\nAlso=node-exporter.service", "", [UNCERTAIN]),
        (f"{RUN} {IMAGE}\nExecStop=/usr/bin/docker stop %n grafana", "", [UNCERTAIN]),
        (f"{RUN} --entrypoint sh {IMAGE} -c 'dcgm-exporter & train'", "", [UNCERTAIN]),
        (f"{RUN} --entrypoint dcgmi {IMAGE} diag", "", []),
        (f"{RUN} -e TARGET=corp/dcgm-exporter -v ./dcgm-exporter:/etc/x corp/agent", "", []),
        ("ExecStart=/usr/bin/dcgm-exporter", "ExecStart=\nExecStart=/opt/train", []),
        ("#ExecStart=/usr/bin/dcgm-exporter\nExecStart=/opt/train", "", []),
    ],
)
def test_a_unit(tmp_path, lines, drop_in, expected):
    write(tmp_path, "lib/systemd/system/metrics.service", f"[Service]\n{lines}\n")
    write(tmp_path, "etc/systemd/system/metrics.service.d/override.conf", f"[Service]\n{drop_in}\n")
    assert on_host(tmp_path) == expected


def test_a_unit_known_only_from_the_port_with_what_else_it_runs_and_who_scrapes_it(tmp_path):
    listening = "0: 00000000:24B8 00000000:0000 0A 0:0 0:0 0 0 0 77"
    connected = "0: 0000000000000000FFFF00000100000A:24B8 0000000000000000FFFF00000900000A:C000 01 0:0 0:0 0 0 0 78"
    write(tmp_path, "proc/1/net/tcp", listening)
    write(tmp_path, "proc/1/net/tcp6", connected)
    for pid, command in enumerate(["/bin/sh\0/opt/run.sh", "dcgm-exporter", "python3\0agent.py"], 10):
        write(tmp_path, f"proc/{pid}/cmdline", f"{command}\0")
        write(tmp_path, f"proc/{pid}/cgroup", "0::/system.slice/gpu-exporter.service")
    (tmp_path / "proc/11/fd").mkdir()
    (tmp_path / "proc/11/fd/3").symlink_to("socket:[77]")
    [unit] = exporters.find(tmp_path, "/pods")
    assert (unit.name, unit.others, unit.scrapers) == ("gpu-exporter.service", ["the process python3"], ["10.0.0.9"])
