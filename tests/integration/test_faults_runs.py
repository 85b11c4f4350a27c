"""Runs that are killed, runs that meet each other, and accounts that lack one right."""

import contextlib
import os
import random
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.integration import faults
from tests.integration.faults import PASSED, SETTINGS, assert_clear, assert_converges, only_in_full, site, some
from tests.integration.support import apply, cluster_state, revisions, verify_pods
from tests.lab import control_plane, fleet
from tests.lab.ansible import command, playbook
from tests.lab.faulty_api import FaultyApi
from tests.lab.kube import AUDITED_TOKEN, NOBODY_TOKEN, kubeconfig
from tests.lab.paths import PROJECT, RUN
from tests.lab.processes import is_alive, run, until

pytestmark = pytest.mark.simulated
WAYS = ("ctrl-c", "kill", "kill-all")  # kill: only ansible-playbook itself. kill-all: its workers and Helm too.
POINTS = 30


@pytest.fixture(scope="module")
def requests():
    """What an undisturbed first run asks, as the API server wrote it down. One node is outside the play."""
    faults.fresh()
    (RUN / "audited").write_text(kubeconfig(AUDITED_TOKEN))
    assert site("--limit=!gpu-3", gpu_kubeconfig=RUN / "audited").code == 0
    return control_plane.audited_requests()


def interrupt(process, way):
    everyone = faults.family(process.pid)
    if way == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
    for pid in {"ctrl-c": [], "kill": everyone[:1], "kill-all": everyone}[way]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    return everyone


def start(*flags, **variables):
    words = command("site.yml", *flags, **{**SETTINGS, **variables})
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    return subprocess.Popen(words, cwd=PROJECT, text=True, start_new_session=True, **quiet)


@pytest.mark.parametrize("point", some(range(POINTS), 2))
def test_an_interrupted_site_converges(requests, point):
    """The points are spread over the run's writes. The blow comes just before one, or before its answer."""
    dice = random.Random(f"{faults.SEED}-{point}")
    writes = [item for item in requests if item["verb"] not in ("get", "list", "watch")]
    count = sum("accessreviews" not in item["requestURI"] and "leases/" not in item["requestURI"] for item in writes)
    number, way, after = int((point + dice.random()) / POINTS * count), WAYS[point % 3], dice.random() < 0.5
    struck, lock = [], threading.Lock()

    def strike(request):
        with lock:
            if not struck and request.is_write and sum(item.is_write for item in api.requests) > number:
                print(f"{way} {'after' if after else 'before'} {request.method} {request.path}")
                struck.extend(interrupt(process, way))

    faults.fresh()
    with FaultyApi(**{"answered" if after else "rule": strike}) as api:
        process = start("--limit=!gpu-3", gpu_kubeconfig=api.kubeconfig)
        process.wait(120)
        assert struck
        until("the run's processes to end", lambda: not any(map(is_alive, struck)), seconds=20)
    assert "Traceback" not in process.stderr.read()
    assert_converges()


@only_in_full
def test_the_pods_of_a_killed_run_free_their_gpus_by_themselves():
    faults.fresh()
    fleet.set_fault("gpu-1", "hang")
    process = start(gpu_verify_timeout=6)
    until("a pod that hangs", lambda: any(pod["status"]["phase"] == "Running" for pod in verify_pods()))
    interrupt(process, "kill-all")
    process.wait()
    until("it to end", lambda: "DeadlineExceeded" in [pod["status"].get("reason") for pod in verify_pods()])
    fleet.set_fault("gpu-1", None)
    assert_converges()


@only_in_full
@pytest.mark.parametrize("limits", [("gpu-1", "gpu-2"), ("all", "all")], ids=" and ".join)
def test_two_first_runs_at_once(limits):
    faults.fresh()
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda limit: site("--limit", limit), limits))
    for done in runs:
        assert_clear(done)
    if limits[0] != limits[1]:
        assert [done.code for done in runs] == [0, 0], runs
    assert revisions() == 1
    assert assert_converges().verdicts == PASSED


def test_each_right_that_a_run_uses_is_asked_for_before_any_change(requests):
    used = {
        (item["verb"], about.get("apiGroup", ""), "/".join(filter(None, (about["resource"], about.get("subresource")))))
        for item in requests
        if (about := item.get("objectRef")) and about["resource"] != "selfsubjectaccessreviews"
    }
    faults.fresh()
    (RUN / "nobody").write_text(kubeconfig(NOBODY_TOKEN))
    before, unnamed = cluster_state(), []
    for verb, group, resource in some(sorted(used), 2):
        _grant_all_but([(verb, group, resource)], used)
        done = playbook("gpuops.bringup.preflight", "--limit=gpu-1", gpu_kubeconfig=RUN / "nobody", **SETTINGS)
        said = f"may not {verb} {resource}" in done.stdout or f'cannot {verb} resource "{resource}"' in done.stdout
        if not (said and done.verdicts == {"gpu-1": "rights-missing"}):
            unnamed.append((verb, group, resource))
    print(f"{len(used)} rights are used; not asked for: {unnamed}")
    assert cluster_state() == before
    if unnamed:  # Then a run must do without them.
        _grant_all_but(unnamed, used)
        done = site(gpu_kubeconfig=RUN / "nobody")
        assert (done.code, done.verdicts) == (0, PASSED), done


def _grant_all_but(taken, used):
    """RBAC cannot deny, so the role has every other verb, and these verbs on everything else that a run touches."""
    verbs = {"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection", "escalate", "bind"}
    scarce = {verb for verb, _, _ in taken}
    served = [name.partition(".") for name in run("kubectl", "api-resources", "--output=name").split()]
    kinds = {(item[2], item[0]) for item in served} | {item[1:] for item in used} | {("", "pods/log")}
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": sorted(verbs - scarce)}]
    left = {(verb, *kind) for verb in scarce for kind in kinds}.difference(taken)
    rules += [{"apiGroups": [group], "resources": [name], "verbs": [verb]} for verb, group, name in left]
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "less"}}
    binding = {
        "kind": "ClusterRoleBinding",
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "less"},
    }
    apply({**role, "rules": rules}, {**role, **binding, "subjects": [{"kind": "User", "name": "nobody"}]})
