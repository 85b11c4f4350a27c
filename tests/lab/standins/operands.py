"""The DaemonSets that a ClusterPolicy asks for, with the real operator's names, labels and containers."""

from ..images import name_of

MOUNTS = {"/host": "/", "/run/nvidia/validations": "/run/nvidia/validations"}
INJECTED = {"NVIDIA_VISIBLE_DEVICES": "all"}
ON_HOST = "exec chroot /host python3 /opt/standins"


def daemonsets(spec, os_tag, plugin_config):
    cdi = spec.get("cdi", {}).get("enabled", False)
    runtime_class = {"runtimeClassName": spec["operator"].get("runtimeClass", "nvidia")}

    def validation(step, command=None, env=None):
        return _container(f"{step}-validation", spec["validator"], f"validate {command or step}", env)

    wait = [validation("toolkit", "wait")]
    driver = spec["driver"]
    if driver["enabled"]:
        image = {**driver, "version": f"{driver['version']}-{os_tag}"}
        main = _container("nvidia-driver-ctr", image, "exec nvidia-driver", {"DRIVER_VERSION": driver["version"]})
        main["startupProbe"] = {
            "exec": {"command": ["test", "-e", "/run/nvidia/validations/.driver-ctr-ready"]},
            "periodSeconds": 1,
            "failureThreshold": 1200,
        }
        manager = _container("k8s-driver-manager", driver["manager"], "exec driver-manager")
        daemonset = _daemonset(spec, "nvidia-driver-daemonset", "driver", [manager], main)
        for path, name in (
            ("/usr/local/share/ca-certificates", driver.get("certConfig", {}).get("name")),
            ("/etc/apt/sources.list.d", driver.get("repoConfig", {}).get("configMapName")),
        ):
            if name:
                main["volumeMounts"].append({"name": name, "mountPath": path})
                daemonset["spec"]["template"]["spec"]["volumes"].append({"name": name, "configMap": {"name": name}})
        daemonset["spec"]["updateStrategy"] = {"type": "OnDelete"}
        yield daemonset
    if spec["toolkit"]["enabled"]:
        env = {"NVIDIA_RUNTIME_SET_AS_DEFAULT": str(not cdi).lower()}
        main = _container("nvidia-container-toolkit-ctr", spec["toolkit"], f"{ON_HOST}/toolkit.py", env)
        name = "nvidia-container-toolkit-daemonset"
        yield _daemonset(spec, name, "container-toolkit", [validation("driver")], main, hostPID=True)
    steps = [validation("driver"), validation("toolkit", env=INJECTED), validation("cuda", env=INJECTED)]
    main = _container("nvidia-operator-validator", spec["validator"], "exec idle")
    steps.append(validation("plugin"))
    yield _daemonset(spec, "nvidia-operator-validator", "operator-validator", steps, main, **runtime_class)
    if spec["devicePlugin"]["enabled"]:
        strategy = "cdi-annotations,cdi-cri" if cdi else "envvar"
        env = {**INJECTED, "DEVICE_LIST_STRATEGY": strategy, "CONFIG": plugin_config}
        env["MIG_STRATEGY"] = spec.get("mig", {}).get("strategy", "none")
        script = f"GPUS=$(nvidia-smi -L) && export GPUS && {ON_HOST}/device_plugin.py"
        main = _container("nvidia-device-plugin", spec["devicePlugin"], script, env)
        yield _daemonset(spec, "nvidia-device-plugin-daemonset", "device-plugin", wait, main, **runtime_class)
    if spec["dcgmExporter"]["enabled"]:
        script = "serve-metrics && exec idle"
        main = _container("nvidia-dcgm-exporter", spec["dcgmExporter"], script, INJECTED)
        main["env"].append({"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}})
        network = {"hostNetwork": spec["dcgmExporter"].get("hostNetwork", False)}
        yield _daemonset(spec, "nvidia-dcgm-exporter", "dcgm-exporter", wait, main, **runtime_class, **network)
    if spec["gfd"]["enabled"]:
        main = _container("gpu-feature-discovery", spec["gfd"], "exec idle", INJECTED)
        yield _daemonset(spec, "gpu-feature-discovery", "gpu-feature-discovery", wait, main, **runtime_class)


def standalone_plugin():
    """As NVIDIA's static manifest has it: with no runtime class, and idle if it finds no driver."""
    script = (
        f"GPUS=$(nvidia-smi -L) && export GPUS && {ON_HOST}/device_plugin.py; "
        "echo 'Failed to initialize NVML: could not load NVML library.'; exec idle"
    )
    image = {"repository": "nvcr.io/nvidia", "image": "k8s-device-plugin", "version": "v0.11.0"}
    main = _container("nvidia-device-plugin-ctr", image, script, {**INJECTED, "DEVICE_LIST_STRATEGY": "envvar"})
    daemonset = _daemonset({"daemonsets": {}}, "nvidia-device-plugin-daemonset", "", [], main)
    del daemonset["spec"]["template"]["spec"]["nodeSelector"]
    daemonset["metadata"]["namespace"] = "kube-system"
    return daemonset


def _container(name, component, script, env=None):
    env = {**(env or {}), **{item["name"]: item.get("value", "") for item in component.get("env", [])}}
    return {
        "name": name,
        "image": name_of(component),
        "imagePullPolicy": "IfNotPresent",
        "command": ["sh", "-c", f"PATH=/usr/sbin:$PATH; {script}"],
        "env": [{"name": key, "value": value} for key, value in env.items()],
        "envFrom": [{"secretRef": {"name": component["secretEnv"]}}] if component.get("secretEnv") else [],
        "securityContext": {"privileged": True},
        "secrets": component.get("imagePullSecrets", []),  # For the pod.
        "volumeMounts": [
            {"name": f"v{index}", "mountPath": path, "mountPropagation": "HostToContainer"}
            for index, path in enumerate(MOUNTS)
        ],
    }


def _daemonset(spec, name, deploy_label, init, main, **pod):
    labels = {**spec["daemonsets"].get("labels", {}), "app": name}
    secrets = {name for container in (*init, main) for name in container["secrets"]}
    init, [main] = (
        [{key: value for key, value in item.items() if key != "secrets"} for item in group] for group in (init, [main])
    )
    pod |= {
        "imagePullSecrets": [{"name": name} for name in sorted(secrets)],
        "nodeSelector": {f"nvidia.com/gpu.deploy.{deploy_label}": "true"},
        "tolerations": spec["daemonsets"].get("tolerations", []),
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": 3,
        "initContainers": init,
        "containers": [main],
        "volumes": [
            {"name": f"v{index}", "hostPath": {"path": path, "type": "DirectoryOrCreate"}}
            for index, path in enumerate(MOUNTS.values())
        ],
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "labels": labels},
        "spec": {"selector": {"matchLabels": {"app": name}}, "template": {"metadata": {"labels": labels}, "spec": pod}},
    }
