import pytest

from plugins.module_utils._diagnosis.snapshot import Snapshot, Standing
from plugins.module_utils._findings import StopError
from plugins.module_utils._plan.fit import operators_driver
from plugins.module_utils._upgrade import jobs, judge, marks, plan, probe, target
from plugins.module_utils._upgrade.drivers import Drivers
from plugins.module_utils._upgrade.marks import CORDON, FROM, SKIP, STATE, STAYS_CORDONED
from plugins.module_utils._values.tree import merge, nest
from tests.unit import builders

DEPLOY = "nvidia.com/gpu.deploy.driver"
OLD, NEW = "580.126.20", "595.91.07"


def node(name="a", labels=None, notes=None, cordoned=False, **more):
    item = builders.node(name, {DEPLOY: "true", **(labels or {})}, **more)
    return merge(item, {"metadata": {"annotations": notes or {}}, "spec": {"unschedulable": cordoned}})


def driver_pod(name="a", tag=f"{OLD}-ubuntu24.04"):
    labels = {"controller-revision-hash": tag.partition("-")[0]}
    container = {"name": "nvidia-driver-ctr", "image": f"registry.example.com:5000/driver:{tag}"}
    return {
        "metadata": {"name": name, "labels": labels, "ownerReferences": [{"uid": "set"}]},
        "spec": {"nodeName": name, "containers": [container]},
    }


def fleet(*nodes, new=()):
    by_name = {item["metadata"]["name"]: item for item in nodes}
    pods = {name: driver_pod(name, f"{NEW if name in new else OLD}-ubuntu24.04") for name in by_name}
    return Drivers(by_name, pods, {"set": NEW})


def decide(drivers, busy=(), resuming=True):
    return plan.decide(drivers, drivers.nodes, drivers.is_newest, busy, 2, resuming=resuming)


def test_idle_nodes_go_first_and_one_by_one_until_one_has_passed():
    made = decide(fleet(*map(node, "abcde"), new="e"), busy="a")
    assert (made.batches(), made.current) == ([["b"], ["c", "d"], ["a"]], ["e"])
    assert made.next_batch({"b"}, proved=False) == ["c"]
    assert made.next_batch({"b"}, proved=True) == ["c", "d"]


@pytest.mark.parametrize(
    ("resuming", "batches"), [(True, [["b", "c", "d"], ["a"]]), (False, [["b"], ["c", "d"], ["a"]])]
)
def test_what_was_begun_is_proved_first_even_if_it_has_the_new_driver(resuming, batches):
    begun = [*(node(name, notes={CORDON: "ours"}) for name in "bc"), node("d", {STATE: "upgrade-failed"})]
    assert decide(fleet(node("a"), *begun, new="b"), resuming=resuming).batches() == batches


@pytest.mark.parametrize(
    ("item", "codes"),
    [
        (node(labels={DEPLOY: "pre-installed"}), ["driver-not-managed"]),
        (node(labels={SKIP: "true"}), ["driver-upgrade-skipped"]),
        (node(ready=False), ["node-not-ready"]),
        (node(labels={SKIP: "true"}, notes={FROM: OLD}), []),
    ],
)
def test_who_is_left_alone(item, codes):
    made = decide(fleet(item))
    assert ([finding.code for finding in made.findings], made.moving) == (codes, [] if codes else ["a"])


@pytest.mark.parametrize(
    ("policy", "cordoned", "size"),
    [
        ({}, 0, 1),
        ({"maxParallelUpgrades": 0}, 0, 3),
        ({"maxParallelUpgrades": 0}, 1, 2),
        ({"maxParallelUpgrades": 0}, 5, 1),
        ({"maxParallelUpgrades": 4, "maxUnavailable": 6}, 0, 4),
    ],
)
def test_batches_keep_to_the_operators_limits(policy, cordoned, size):
    assert plan.batch_size(fleet(*(node(str(n), cordoned=n < cordoned) for n in range(10))), policy) == size


@pytest.mark.parametrize(
    ("owner", "volumes", "policy", "evicted"),
    [
        ("Job", [], {}, True),
        (None, [], {}, False),
        (None, [], {"podDeletion": {"force": True}}, True),
        (None, [], {"drain": {"enable": True}}, True),
        ("DaemonSet", [], {"podDeletion": {"force": True}}, False),
        ("Job", [{"emptyDir": {}}], {}, False),
        ("Job", [{"emptyDir": {}}], {"podDeletion": {"deleteEmptyDir": True}}, True),
    ],
)
def test_which_pods_are_evicted(owner, volumes, policy, evicted):
    owners = [{"kind": owner, "controller": True}] if owner else []
    spec = {"volumes": volumes, "containers": [{"resources": {"limits": {"nvidia.com/gpu": "1"}}}]}
    pods = [{"metadata": {"name": "job", "ownerReferences": owners}, "spec": spec}]
    refusal = plan.why_not_evicted(pods, policy, allowed=True)
    assert (refusal and refusal.code) == (None if evicted else "pod-not-evictable")
    assert plan.why_not_evicted(pods, policy, allowed=False).code == "node-busy"


@pytest.mark.parametrize(
    ("item", "stays"),
    [
        (node(), False),
        (node(cordoned=True), True),
        (node(labels={STATE: "upgrade-required"}, cordoned=True), True),
        (node(labels={STATE: "upgrade-failed"}, cordoned=True), False),
        (node(labels={STATE: "upgrade-failed"}, notes={STAYS_CORDONED: "true"}, cordoned=True), True),
        (node(notes={CORDON: "ours", STAYS_CORDONED: "true"}, cordoned=True), False),
        (node(notes={CORDON: "theirs"}), False),
    ],
)
def test_only_the_users_cordon_outlasts_the_upgrade(item, stays):
    for step in (marks.take, marks.release, marks.lift):
        item = merge(item, step(item))
    assert bool(item["spec"]["unschedulable"]) == stays
    assert not any(item["metadata"]["annotations"].values())


@pytest.mark.parametrize(
    ("state", "cleared"), [("upgrade-required", True), ("upgrade-failed", True), ("pod-restart-required", False)]
)
def test_a_release_has_the_operator_judge_anew_unless_it_is_at_work(state, cleared):
    assert (STATE in marks.release(node(labels={STATE: state}))["metadata"]["labels"]) == cleared


@pytest.mark.parametrize(
    ("notes", "version", "found"),
    [
        ({}, NEW, []),
        ({}, OLD, [("driver-upgrade-unproved", "warning")]),
        ({FROM: OLD}, NEW, [("driver-upgrade-unfinished", "warning")]),
        ({FROM: OLD}, OLD, [("driver-upgrade-unproved", "error"), ("driver-upgrade-unfinished", "warning")]),
    ],
)
def test_what_site_says(notes, version, found):
    findings = marks.unsteered([node(notes=notes)], nest("driver.version", NEW), nest("driver.version", version))
    assert [(finding.code, finding.severity) for finding in findings] == found


@pytest.mark.parametrize(
    ("state", "pod", "loaded", "expected"),
    [
        ("upgrade-done", NEW, NEW, (False, None)),
        ("upgrade-done", OLD, OLD, (True, None)),
        ("validation-required", NEW, NEW, (True, None)),
        ("upgrade-done", NEW, OLD, (True, "driver-version-mismatch")),
        ("upgrade-failed", OLD, OLD, (True, "driver-upgrade-failed")),
    ],
)
def test_a_sound_node_is_ready_only_with_the_version_asked_for(monkeypatch, state, pod, loaded, expected):
    monkeypatch.setattr(judge.chain, "standing", lambda *_: Standing())
    item = node(
        labels={
            STATE: state,
            "nvidia.com/cuda.driver-version.full": loaded,
            "nvidia.com/gpu.deploy.gpu-feature-discovery": "true",
        }
    )
    snapshot = Snapshot({"Node": [item], "Pod": [driver_pod(tag=f"{pod}-ubuntu24.04")]}, lambda *_: "")
    found = judge.standing(fleet(item), NEW, snapshot, "a")
    assert (bool(found.waiting), found.cause and found.cause.code) == expected


@pytest.mark.parametrize(
    ("running", "version", "wanted"),
    [
        (f"{OLD}-ubuntu24.04", NEW, f":{NEW}-ubuntu24.04"),
        ("580-6.8.0-45-generic-ubuntu24.04", "595", ":595-6.8.0-45-generic-ubuntu24.04"),
        (f"{OLD}-grid-rhel9", f"{NEW}-grid", f":{NEW}-grid-rhel9"),
        (f"{OLD}-ubuntu24.04", "sha256:ab", "@sha256:ab"),
    ],
)
def test_the_image_to_pull_first(running, version, wanted):
    drivers = Drivers({}, {name: driver_pod(name, running) for name in "ab"}, {})
    spec = {"driver": {"repository": "mirror.example.com", "image": "driver", "version": version}}
    assert probe.images(drivers, "ba", spec) == {f"mirror.example.com/driver{wanted}": "b"}
    assert not judge.mismatch(NEW, version)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("driver.useNvidiaDriverCRD", True),
        ("sandboxWorkloads.enabled", True),
        ("driver.upgradePolicy.autoUpgrade", False),
        ("driver.enabled", False),
    ],
)
def test_without_the_operators_controller_it_stops(key, value):
    sound = nest("driver.upgradePolicy.autoUpgrade", value=True)
    assert not list(target.unsupported(sound, sound))
    [finding] = target.unsupported(sound, merge(sound, nest(key, value)))
    assert key in finding.summary


@pytest.mark.parametrize(("asked", "code"), [("latest", "options-invalid"), (NEW, "driver-version-pinned")])
def test_a_version_that_cannot_be_meant_or_would_not_last(asked, code):
    with pytest.raises(StopError, match=code):
        target.require_one_version(asked, OLD)


@pytest.mark.parametrize(("version", "codes"), [("550.163.01", ["driver-too-old"]), (NEW, [])])
def test_blackwell_needs_a_late_driver(version, codes):
    machine = builders.machine()
    machine.facts.gpus[0].device_id = "0x2901"
    assert [finding.code for finding in operators_driver(machine, nest("driver.version", version))] == codes


@pytest.mark.parametrize(
    ("limits", "at_stake"),
    [({"nvidia.com/gpu": "0"}, True), ({"nvidia.com/gpumem": "1"}, True), ({"nvidia.com/hostdev": "1"}, False)],
)
def test_the_operator_evicts_by_a_resources_prefix(limits, at_stake):
    spec = {"nodeName": "gpu-1", "containers": [{"resources": {"limits": limits}}, {}]}
    assert bool(jobs.by_node(None, [{"metadata": {}, "spec": spec, "status": {}}])) == at_stake
