"""Look at a host from a pod, where there is no SSH, before the operator is let onto it for the first time."""

from __future__ import annotations

import re
import secrets
import time
from contextlib import contextmanager
from dataclasses import replace
from typing import Iterator, Mapping, Sequence

from .._cluster.api import Api, ApiError
from .._cluster.objects import OURS, Obj, is_finished, labels_of, name_of, search, selector_for
from .._cluster.resources import NAMESPACES, SECRETS, SERVICE_ACCOUNTS, Query
from .._diagnosis import pods
from .._diagnosis.snapshot import Snapshot, Standing, seconds_of
from .._engine import pods as engine
from .._entry import Call
from .._findings import WARNING, Finding
from .._host.model import HOST, OPERATOR, Driver
from .._host.platforms import STANDARD
from .._model.gpu import Gpu
from .._release.apply import POD_SECURITY
from .._release.mirror import SECRET_NAME, Mirror
from .._release.site import Site
from .._release.stored import our_secret
from .._runtime import containerd
from .machine import OFF_THE_PATH, Machine

JOB = "gpu-host-look"
NOT_IN_CHECK_MODE = Finding(
    "host-not-looked-at",
    "under --check no pod looks at the host, so its driver, MIG and containerd config are not in this plan",
    "run the playbook preflight without --check; it leaves nothing behind",
    severity=WARNING,
)
_SECONDS = 300
_NOT_INSTALLED = "127"
# The operator takes a driver for the host's own only if this same call of nvidia-smi works.
_SCRIPT = f"""
PATH=$PATH:/opt/bin
exec >/dev/termination-log
out=$(timeout 60 chroot /host nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>&1); code=$?
echo "code $code"
echo "$out" | head -n 1 | cut -c 1-300 | sed 's/^/said /'
[ $code = 0 ] && timeout 60 chroot /host nvidia-smi --query-gpu=pci.bus_id,mig.mode.current --format=csv,noheader |
  sed 's/^/gpu /'
[ -d /host/sys/module/nvidia ] && echo "module loaded"
[ -d /host/run/nvidia/validations ] && echo "operator was here"
for device in /host/sys/bus/pci/drivers/vfio-pci/0*; do
  grep -qs 0x10de $device/vendor && grep -qs ^0x03 $device/class && echo "vfio ${{device##*/}}"
done
config=/host{STANDARD.config_path}
[ -s $config ] && echo "config #" && grep -E '^[^#]*(version *=|runtime_type|[.]runtimes[.])' $config |
  head -n 20 | cut -c 1-100 | sed 's/^/config /'
echo "end of look"
"""


def at(
    api: Api, site: Site, machines: Sequence[Machine], verify: Mapping[str, Obj], mirror: Mirror, call: Call
) -> tuple[list[Machine], list[Finding]]:
    """Return the machines with what their pods saw, and an error for each at which none could look.

    `verify` has each node's `image`, and any `image_pull_secrets`.
    """
    home = call.params["verify_namespace"] or site.namespace
    own = {name: home for machine in machines for name in verify[machine.name].get("image_pull_secrets", ())}
    try:
        with _place(api, site, mirror, own) as (namespace, names):
            specs = {machine.name: _spec(mirror.image(verify[machine.name]["image"]), names) for machine in machines}
            found = engine.run(api, namespace, JOB, specs, _standing, _SECONDS, call.progress)
    except ApiError as error:
        if not error.status:
            raise
        return list(machines), [_failed(site, [error.message]).on(machine.name) for machine in machines]
    seen, findings = [], []
    for machine in machines:
        pod, standing = found[machine.name]
        text = _output(pod)
        seen.append(read(machine, text) if "end of look" in text else machine)
        if "end of look" not in text:
            said = standing.cause.evidence if standing.cause else [f"pod {name_of(pod)}: {pods.shown_as(pod)} {text}"]
            findings.append(_failed(site, said).on(machine.name))
    return seen, findings


def read(machine: Machine, text: str) -> Machine:
    """The machine, with the facts that the pod's output adds."""

    def lines(key: str) -> list[str]:
        return re.findall(f"(?m)^{key} (.*)", text)

    driver, said = machine.facts.driver, "".join(lines("said"))
    if lines("code") == ["0"] and said:
        driver = Driver(HOST, said, "nvidia-smi")
    elif lines("code") != [_NOT_INSTALLED]:
        driver = Driver(HOST, error=said or "nvidia-smi did not answer")
    elif machine.has_driver:  # It serves GPUs, so its nvidia-smi is somewhere else.
        driver = Driver(HOST, nvidia_smi=OFF_THE_PATH)
    elif lines("module"):
        missing = "the nvidia module is loaded, but nvidia-smi is not installed"
        driver = Driver(OPERATOR) if lines("operator") else Driver(HOST, error=missing)
    gpus = [Gpu(address, mig_mode=mode) for address, _, mode in (line.partition(", ") for line in lines("gpu"))]
    gpus += [Gpu(address, kernel_driver="vfio-pci") for address in lines("vfio")]
    runtime, release = machine.facts.runtime, re.match(r"containerd://2\.(\d+)", machine.kubelet_runtime)
    if release and machine.platform is STANDARD:
        config = "\n".join(lines("config"))
        runtime = replace(
            runtime,
            config_path=STANDARD.config_path,
            config_version=containerd.version_of_file(config),
            newest_config_version=3 if int(release[1]) < 3 else 4,
            untyped_handlers=containerd.has_untyped_handlers(config),
        )
    return replace(machine, facts=replace(machine.facts, driver=driver, gpus=gpus, runtime=runtime))


@contextmanager
def _place(api: Api, site: Site, mirror: Mirror, own_secrets: Mapping[str, str]) -> Iterator[tuple[str, list[str]]]:
    """A namespace that takes privileged pods, and its pull secrets: the operator's, or else one for this look alone."""
    labels = labels_of(site.namespace_object) if site.namespace_object else {}
    homes = {**dict.fromkeys(mirror.pull_secrets, site.namespace), **own_secrets}
    found = {name: api.get(SECRETS, name, home) for name, home in homes.items()}
    if labels.get(POD_SECURITY) == "privileged" and all(
        found[name] and homes[name] == site.namespace for name in homes
    ):
        yield site.namespace, list(found)
        return
    namespace, ours = f"{JOB}-{secrets.token_hex(4)}", {**OURS, "app.kubernetes.io/name": JOB}
    if mirror.login:
        found[SECRET_NAME] = our_secret(SECRET_NAME, namespace, {".dockerconfigjson": mirror.docker_config()})
    try:
        api.apply(NAMESPACES, {"metadata": {"name": namespace, "labels": {**ours, POD_SECURITY: "privileged"}}})
        api.apply(SERVICE_ACCOUNTS, {"metadata": {"name": "default", "namespace": namespace}})  # Pods wait for it.
        for name, secret in found.items():
            if secret:
                copy = {"type": secret.get("type", "kubernetes.io/dockerconfigjson"), "data": secret["data"]}
                api.apply(SECRETS, {"metadata": {"name": name, "namespace": namespace}, **copy})
        yield namespace, list(found)
    finally:  # Also one that a killed run left, unless its run may be alive.
        for item in api.list(Query(NAMESPACES, labels=selector_for(ours), fields="status.phase=Active")):
            if (
                name_of(item) == namespace
                or time.time() - seconds_of(item["metadata"]["creationTimestamp"]) > 2 * _SECONDS
            ):
                api.delete(NAMESPACES, item)


def _spec(image: str, pull_secrets: Sequence[str]) -> Obj:
    container = {
        "name": "look",
        "image": image,
        "command": ["sh", "-c", _SCRIPT],
        "env": engine.NO_GPU,
        "securityContext": {"privileged": True, "runAsUser": 0},
        "volumeMounts": [{"name": "host", "mountPath": "/host", "readOnly": True}],
    }
    return {
        "imagePullSecrets": [{"name": name} for name in pull_secrets],
        "containers": [container],
        "volumes": [{"name": "host", "hostPath": {"path": "/"}}],
    }


def _output(pod: Obj) -> str:
    return str(search("status.containerStatuses[?name=='look'].state.terminated.message | [0]", pod) or "")


def _standing(snapshot: Snapshot, pod: Obj) -> Standing:
    if _output(pod) or is_finished(pod):
        return Standing()
    return pods.trouble(snapshot, pod) or Standing("a pod to look at the host")


def _failed(site: Site, seen: Sequence[str]) -> Finding:
    fix = (
        "give Ansible SSH to the host, or clear the cause quoted. The pod is privileged, and runs gpu_verify_image. "
        f"It goes into the namespace {site.namespace} if that has the label {POD_SECURITY}=privileged"
    )
    summary = "no pod could look at the host, and the operator would unload a driver that it takes for broken"
    return Finding("host-look-failed", summary, fix, seen)
