"""Faults between us and the API server. Each one hits a whole `site`."""

import json
import random
import time

import pytest

from tests.integration import faults
from tests.integration.faults import PASSED, assert_clear, assert_converges, assert_tidy, only_in_full, site, some
from tests.lab.faulty_api import CUT, DROP, EXPIRED, LOSE, SILENT, FaultyApi

pytestmark = pytest.mark.simulated


@pytest.fixture(autouse=True)
def _cluster():
    faults.fresh()


def first_of_each(fault, chosen):
    """Spoil the first such request for each method and collection, and let its repeats pass."""
    seen = set()

    def rule(request):
        key = (request.method, request.path.partition("?")[0], request.is_watch)
        if request.by_helm or not chosen(request) or key in seen:
            return None
        seen.add(key)
        return fault

    return rule


def at_random(fault, share):
    dice = random.Random(faults.SEED)
    return lambda request: fault if not request.by_helm and dice.random() < share else None


RULES = {
    "500s": lambda: at_random(500, 0.1),
    "503s": lambda: first_of_each(503, lambda _: True),
    "dropped connections": lambda: first_of_each(DROP, lambda _: True),
    "lost answers": lambda: first_of_each(LOSE, lambda request: request.is_write),
    "cut watches": lambda: first_of_each(CUT, lambda request: request.is_watch),
    "410 in a watch": lambda: first_of_each(EXPIRED, lambda request: request.is_watch),
    "410 for a watch": lambda: first_of_each(410, lambda request: request.is_watch),
}


def survive(api):
    done = site(gpu_kubeconfig=api.kubeconfig)
    assert api.spoilt
    assert (done.code, done.verdicts) == (0, PASSED), done
    assert_tidy()


@pytest.mark.parametrize("name", some(RULES, 2))
def test_a_passing_fault_goes_unnoticed(name):
    with FaultyApi(RULES[name]()) as api:
        survive(api)


@only_in_full
def test_silent_watches():
    with FaultyApi(first_of_each(SILENT, lambda request: request.is_watch)) as api:
        survive(api)


@only_in_full
def test_429s_are_obeyed():
    with FaultyApi(lambda _: 429 if len(api.requests) <= 3 else sometimes(_)) as api:
        sometimes = at_random(429, 0.1)
        survive(api)
    assert api.requests[3].time - api.requests[0].time >= 3  # No sooner than Retry-After allows.


@only_in_full
@pytest.mark.parametrize("moment", ["/leases", "/daemonsets?watch", "/pods$"])
def test_away_for_30_seconds(moment):
    """As the Lease is taken, in the wait, and as the first vectoradd pod is made."""
    since = []

    def rule(request):
        if not since and moment in f"{request.path}$":
            since.append(time.monotonic())
            api.hang_up()
        return DROP if since and time.monotonic() < since[0] + 30 else None

    with FaultyApi(rule) as api:
        survive(api)


@only_in_full
def test_gone_for_good_in_the_wait():
    def rule(request):
        if api.spoilt or "/daemonsets?watch" in request.path:
            api.hang_up()
            return DROP
        return None

    with FaultyApi(rule) as api:
        done = site(gpu_kubeconfig=api.kubeconfig, gpu_operator_wait_timeout=5)
    assert set(done.verdicts.values()) == {"api-unreachable"}, done
    assert_converges()


@only_in_full
@pytest.mark.parametrize("fault", [500, LOSE, DROP])
def test_helm_is_hit_from_its_second_write_on(fault):
    def rule(request):
        writes = [item for item in api.requests if item.by_helm and item.is_write]
        return fault if request.by_helm and len(writes) > 1 else None

    with FaultyApi(rule) as api:
        done = site(gpu_kubeconfig=api.kubeconfig)
    assert api.spoilt
    assert_clear(done)
    assert_converges()


def test_a_token_of_an_exec_plugin_that_expires_without_notice(tmp_path):
    """The plugin gives the token in a file. Each write of ours ends that token's life."""
    token, plugin = tmp_path / "token", tmp_path / "plugin"
    token.write_text("0")
    credential = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%s"}}
    plugin.write_text(f"#!/bin/sh\nprintf '{json.dumps(credential)}' \"s3cret-$(cat {token})\"\n")
    plugin.chmod(0o755)
    ends = first_of_each(True, lambda request: request.method == "POST" and "accessreviews" not in request.path)

    def rule(request):
        if request.token != f"s3cret-{token.read_text()}":
            return 401
        if ends(request):
            token.write_text(str(len(api.requests)))
        return None

    with FaultyApi(rule) as api:
        config = json.loads(api.kubeconfig.read_text())
        command = {"apiVersion": credential["apiVersion"], "command": str(plugin), "interactiveMode": "Never"}
        config["users"][0]["user"] = {"exec": command}
        api.kubeconfig.write_text(json.dumps(config))
        survive(api)
