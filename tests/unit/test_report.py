from plugins.module_utils._findings import Finding
from plugins.plugin_utils._report import model
from plugins.plugin_utils._report.text import text
from plugins.plugin_utils._verdict import host_result


def test_failures_come_first_and_one_cause_is_told_once():
    cause = Finding("gpu-wrong-result", "a GPU computed a wrong result", "check it", ["line"])
    outcome = {
        "findings": [cause.on(name).as_dict() for name in ("b", "c")],
        "nodes": [
            {
                "name": name,
                "status": "passed" if name == "a" else "failed",
                "allocatable": 2,
                "proved": 2 if name == "a" else 1,
            }
            for name in "abc"
        ],
    }
    results = {name: host_result(name, {"gpus": 2}, outcome, own=False) for name in "abc"}
    assert text(model.build({**results, "d": None}, {"a"})).splitlines() == [
        "NODE  STATUS  GPUS  DRIVER  ALLOCATABLE  VECTORADD  CAUSE",
        "b     failed  2     -       2            1 of 2     gpu-wrong-result",
        "c     failed  2     -       2            1 of 2     gpu-wrong-result",
        "d     failed  -     -       -            not run    task-failed",
        "a     passed  2     -       2            2 of 2",
        "",
        "b, c: a GPU computed a wrong result (gpu-wrong-result)",
        "  seen: line",
        "  fix:  check it",
        "d: a task failed on the host, or it could not be reached (task-failed)",
        "  fix:  see Ansible's own output above",
        "",
        "Nodes: 1 passed, 3 failed.",
    ]


def test_a_task_that_breaks_down_fails_the_host():
    result = host_result("a", {}, {"msg": "Missing sudo password"}, own=True)
    assert (result["status"], result["findings"][0]["evidence"]) == ("failed", ["Missing sudo password"])


def test_ready_is_not_passed():
    assert (
        host_result("a", {}, {"findings": [], "nodes": [{"name": "a", "status": "ready"}]}, own=False)["status"]
        == "unknown"
    )
