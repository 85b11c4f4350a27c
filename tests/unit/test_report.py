import json
from xml.etree import ElementTree

import jsonschema
import pytest
import yaml

from plugins.module_utils._findings import Finding
from plugins.plugin_utils._report import files, model
from plugins.plugin_utils._report.text import text
from plugins.plugin_utils._verdict import host_result, with_stage
from tests.lab import browser, sandbox
from tests.lab.paths import PROJECT

MARKUP = '</pre><img src=x onerror="document.title=1"><script>document.title=1</script> & \x1b[2J {{ 7 * 7 }}'
SHOWN = MARKUP.replace("\x1b[2J", "")


def report(names, bad, evidence="line"):
    cause = Finding("gpu-wrong-result", "a GPU computed a wrong result", "check it", [evidence])
    results = {}
    for name in names:
        row = {"name": name, "status": "passed", "allocatable": 2, "proved": 2 - (name in bad)}
        outcome = {"findings": [cause.on(name).as_dict()] * (name in bad), "nodes": [row]}
        before = with_stage({"gpus": 2, "started": 1, "status": "unknown"}, "preflight")
        results[name] = with_stage(host_result(name, before, outcome, own=False), "verify")
    return model.build({**results, "lost": None}, set(names) - set(bad))


def test_failures_come_first_and_one_cause_is_told_once():
    assert text(report("abc", "bc")).splitlines() == [
        "NODE  STATUS  GPUS  DRIVER  ALLOCATABLE  VECTORADD  CAUSE",
        "b     failed  2     -       2            1 of 2     gpu-wrong-result",
        "c     failed  2     -       2            1 of 2     gpu-wrong-result",
        "lost  failed  -     -       -            not run    task-failed",
        "a     passed  2     -       2            2 of 2",
        "",
        "b, c: a GPU computed a wrong result (gpu-wrong-result)",
        "  seen: line",
        "  fix:  check it",
        "lost: a task failed on the host, or it could not be reached (task-failed)",
        "  fix:  see Ansible's own output above",
        "",
        "Nodes: 1 passed, 3 failed.",
    ]


def test_long_names_fit_100_columns_and_stay_apart():
    names = [f"{'gpu-worker-' * 6}{number}.eu-west-1.compute.internal" for number in range(3)]
    table = text(report(names, names[:1])).split("\n\n")[0].splitlines()
    assert max(map(len, table)) <= 100
    assert len({line.split()[0] for line in table}) == 5


def test_the_json_follows_its_schema_and_the_xml_has_a_case_for_each_node_and_stage(tmp_path):
    files.write(tmp_path, report("abc", "b", MARKUP))
    saved = json.loads((tmp_path / "gpu-report.json").read_text())
    jsonschema.validate(saved, json.loads((PROJECT / "docs/report.schema.json").read_text()))
    assert saved["causes"][0]["evidence"] == [SHOWN]
    cases = ElementTree.parse(tmp_path / "gpu-report.xml").findall("*/testcase")
    outcomes = {(case.get("classname"), case.get("name")): [child.tag for child in case] for case in cases}
    assert len(outcomes) == 4 * len(model.STAGES)
    assert [key for key, tags in outcomes.items() if tags == ["failure"]] == [("lost", "preflight"), ("b", "verify")]
    assert (outcomes["a", "verify"], outcomes["a", "operator"]) == ([], ["skipped"])


@pytest.mark.skipif(not sandbox.inside(), reason="needs the browser that `make unit` brings")
def test_the_page_in_a_browser(tmp_path):
    names = [f"gpu-{number:04}" for number in range(999)]
    files.write(tmp_path, report([*names, MARKUP], [*names[:200], MARKUP], MARKUP))
    backgrounds, requests = [], []
    with browser.launch() as chromium:
        for scheme, width in (("light", 1200), ("dark", 400)):
            page = chromium.new_page(color_scheme=scheme, viewport={"width": width, "height": 800}, offline=True)
            page.on("request", lambda request: requests.append(request.url))
            page.goto((tmp_path / "gpu-report.html").as_uri())
            assert page.title() == "GPU nodes: 799 of 1001 passed"
            assert page.locator("img, script").count() == 0
            assert page.locator("article pre").first.inner_text() == SHOWN
            page.get_by_text("more nodes").click()
            assert page.get_by_role("rowheader", name="gpu-0998").is_visible()
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            backgrounds.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert backgrounds == ["rgb(255, 255, 255)", "rgb(18, 22, 28)"]
    assert set(requests) == {(tmp_path / "gpu-report.html").as_uri()}


def test_a_task_that_breaks_down_fails_the_host():
    result = host_result("a", {}, {"msg": "Missing sudo password"}, own=True)
    assert (result["status"], result["findings"][0]["evidence"]) == ("failed", ["Missing sudo password"])


def test_ready_is_not_passed():
    outcome = {"findings": [], "nodes": [{"name": "a", "status": "ready"}]}
    assert host_result("a", {}, outcome, own=False)["status"] == "unknown"


@pytest.mark.parametrize("file", sorted(PROJECT.glob("roles/*/tasks/*.yml")), ids=lambda file: file.stem)
def test_no_verdict_can_be_skipped_since_that_would_wipe_the_hosts_result(file):
    def skippable(tasks, *, conditional):
        for task in tasks:
            under_when = conditional or "when" in task
            yield from [task["name"]] if under_when and task.get("register") == "gpu_result" else []
            yield from skippable(task.get("block", ()), conditional=under_when)

    assert list(skippable(yaml.safe_load(file.read_text()), conditional=False)) == []
