"""Other people's playbooks, in a project that installed the archive. The tests share a cluster, and go in order."""

import json
import re

import pytest

from tests.integration.support import cluster_state, codes, revisions
from tests.lab import cluster, outside, project, second
from tests.lab.ansible import playbook
from tests.lab.node import Node
from tests.lab.paths import KUBECONFIG, RUN
from tests.lab.processes import run

pytestmark = pytest.mark.simulated
FOLDER = RUN / "project"
ROLES = [f"gpu_{name}" for name in ("preflight", "runtime", "conflicts", "operator", "verify", "report")]
TWO = {"gpu-1": "passed", "gpu-2": "passed"}
HELD = "nvidia.com/gpu.deploy.operands=false"
GROUP = "group/gpuops.bringup.cluster"


@pytest.fixture(scope="module", autouse=True)
def _project():
    cluster.up_simulated(Node("gpu-1"), Node("gpu-2"), Node("gpu-3"), Node("gpu-4", wrong_gpu=1))
    project.install(FOLDER)
    (FOLDER / "vault-key").write_text("key")
    (FOLDER / "ansible.cfg").write_text("[defaults]\nvault_password_file = vault-key\n")
    password = run("ansible-vault", "encrypt_string", outside.PASSWORD, cwd=FOLDER, input="")
    proxy = outside.PROXY_WITH_PASSWORD.replace(outside.PASSWORD, "{{ proxy_password }}")
    (FOLDER / "group_vars").mkdir(exist_ok=True)
    (FOLDER / "group_vars/all.yml").write_text(f"gpu_proxy: {{http: '{proxy}'}}\nproxy_password: {password}")


def mine(*plays, flags=(), env=None, inventory=None):
    """Run these plays as the project's playbook."""
    plays = [play if "import_playbook" in play else {"gather_facts": False, **play} for play in plays]
    (FOLDER / "mine.yml").write_text(json.dumps(plays, default=str))
    (FOLDER / "more.yml").write_text(json.dumps(inventory or {"all": {}}, default=str))
    environment = {**project.environment(FOLDER), **(env or {})}
    return playbook("mine.yml", "-i", "more.yml", *flags, cwd=FOLDER, env=environment)


def imported(name="site", **variables):
    return {"import_playbook": f"gpuops.bringup.{name}", "vars": variables}


def roles(*names, by="import_role"):
    return [{by: {"name": f"gpuops.bringup.{name}"}} for name in names or ROLES]


def show(expression):
    return {"debug": {"msg": f"{{{{ {expression} }}}}"}}


def shown(done):
    return {item["host"]: item["result"]["msg"] for item in done.records if item["action"] == "debug"}


def results(done, action):
    return [item["result"] for item in done.records if item["action"] == action]


def held():
    return re.findall(r"node/(\S+)", run("kubectl", "get", "nodes", "--output=name", f"--selector={HELD}"))


@pytest.mark.parametrize(
    ("play", "env"),
    [
        ({"hosts": "gpu-1,gpu-2", "strategy": "free", "tasks": roles("gpu_operator")}, {}),
        (imported(gpu_hosts="gpu-1,gpu-2"), {"ANSIBLE_STRATEGY": "host_pinned"}),
    ],
)
def test_a_strategy_that_cannot_work_is_refused_before_any_change(play, env):
    before = cluster_state()
    done = mine(play, env=env)
    assert (done.code, done.verdicts) == (2, dict.fromkeys(TWO, "strategy-unsupported")), done
    assert "strategy: linear" in done.output
    assert cluster_state() == before


def test_under_serial_each_batch_is_a_run_of_its_own():
    done = mine({"hosts": "gpu-1,gpu-2", "serial": 1, "tasks": roles()})
    assert (done.code, done.verdicts) == (0, TWO), done
    plans = [(plan["scope"], plan["hold"], plan["lift"]) for plan in results(done, "gpu_plan_info")]
    assert plans == [(["gpu-1"], ["gpu-2", "gpu-3", "gpu-4"], []), (["gpu-2"], [], ["gpu-2"])]  # One for each batch.
    first, last = (report["text"] for report in results(done, "gpu_report"))
    assert ("Nodes: 1 passed, 1 unknown." in first, "Nodes: 2 passed." in last) == (True, True)
    assert re.findall("kept off these GPU nodes: (.*) ", last) == ["gpu-3, gpu-4"]
    assert (revisions(), held()) == (1, ["gpu-3", "gpu-4"])


def test_a_rescue_of_the_users_gets_each_failed_host_and_the_operator_stays_off_it():
    block = {
        "block": [{"include_role": {"name": "gpuops.bringup.{{ item }}"}, "loop": ROLES[1:-1]}],
        "rescue": [show("'rescued: ' ~ gpu_result.findings[0].code")],
        "always": roles("gpu_report"),
    }
    done = mine(
        {"hosts": "gpu-1,gpu-3,gpu-4", "tasks": [block]},
        inventory={"all": {"hosts": {"gpu-3": {"gpu_expect": {"count": 8}}}}},
    )
    assert done.code == 0, done
    assert shown(done) == {"gpu-3": "rescued: gpu-unexpected", "gpu-4": "rescued: gpu-wrong-result"}
    assert len(results(done, "gpu_plan_info")) == 1
    assert [row["name"] for row in done.result("gpu_verify_pod")["nodes"]] == ["gpu-1", "gpu-4"]
    assert "Nodes: 1 passed, 2 failed." in done.stdout
    assert held() == ["gpu-3"]


@pytest.mark.parametrize(
    ("role", "python", "verdicts"),
    [
        ("gpu_verify", {}, {"gpu-1": "passed", "gpu-4": "gpu-wrong-result"}),
        ("gpu_operator", {"ansible_python_interpreter": "/nowhere"}, {"gpu-4": "task-failed"}),
    ],
)
def test_any_errors_fatal_stops_all_hosts_and_blames_one(role, python, verdicts):
    block = {"block": [*roles(role), show("'went on'")], "always": roles("gpu_report")}
    done = mine(
        {"hosts": "gpu-1,gpu-4", "any_errors_fatal": True, "tasks": [block]},
        inventory={"all": {"hosts": {"gpu-4": python}}},
    )
    assert (done.code, done.verdicts, done.failed_hosts, shown(done)) == (2, verdicts, ["gpu-4"], {}), done
    assert "1 failed" in done.result("gpu_report")["text"]


def test_an_import_under_the_json_callback_leaves_only_documented_variables_and_no_secret():
    names = "hostvars[inventory_hostname] | list"
    left = "dict(hostvars[inventory_hostname] | items | rejectattr(0, 'in', before))"
    done = mine(
        {"hosts": "gpu-1", "tasks": [{"set_fact": {"before": f"{{{{ {names} + ['before'] }}}}"}}]},
        imported(gpu_hosts="gpu-1", gpu_report_dir="reports"),
        imported("diagnose", gpu_hosts="gpu-1"),
        {"hosts": "gpu-1", "tasks": [show(left)]},
        flags=["--limit=gpu-1"],  # diagnose would report gpu-4's wrong result.
        env={"ANSIBLE_STDOUT_CALLBACK": "ansible.posix.json", "ANSIBLE_SHOW_CUSTOM_STATS": "1"},
    )
    document = json.loads(done.stdout)
    assert (done.code, document["stats"]["gpu-1"]["changed"]) == (0, 0), done
    assert document["global_custom_stats"]["gpu_bringup"]["gpu-1"]["status"] == "passed"
    assert "Nodes: 1 passed." in done.stderr
    public = {name for name in shown(done)["gpu-1"] if not name.startswith("__gpu_")}
    assert public - {"ansible_nvidia"} == {"gpu_result", "gpu_plan", "gpu_diagnosis", "nvidia"}
    assert outside.PASSWORD not in done.output + (FOLDER / "reports/gpu-report.json").read_text()


@pytest.mark.parametrize("by", ["import_role", "include_role"])
def test_each_role_works_alone(by):
    """Each is in a play of its own, and so cannot lean on the plan of the one before."""
    done = mine(*({"hosts": "gpu-1", "tasks": roles(name, by=by)} for name in ROLES), flags=["-vvv"])
    assert (done.code, done.changed, done.verdicts) == (0, 0, {"gpu-1": "passed"}), done
    assert len(results(done, "gpu_plan_info")) == 4
    assert "Nodes: 1 passed." in done.stdout
    assert outside.PASSWORD not in done.output


def test_module_defaults_name_the_cluster_and_what_is_set_for_hosts_stays_off_the_controller():
    everywhere = {"ansible_become": True, "ansible_become_exe": "/nowhere", "ansible_python_interpreter": "/nowhere"}
    play = {"hosts": "gpu-1", "become": True, "module_defaults": {GROUP: {"kubeconfig": KUBECONFIG}}, "tasks": roles()}
    done = mine(play, env={"KUBECONFIG": ""}, inventory={"all": {"vars": everywhere, "hosts": {"localhost": {}}}})
    assert (done.code, done.verdicts) == (0, {"gpu-1": "passed"}), done


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--tags=web"], set()),
        (["--tags=gpu_preflight"], {"gpu_plan_info", "gpu_report"}),
        (["--tags=gpu_verify"], {"gpu_plan_info", "gpu_verify_pod", "gpu_report"}),
        (["--skip-tags=gpu_verify,gpu_preflight"], {"gpu_plan_info", "gpu_operator_release", "gpu_report"}),
    ],
)
def test_tags_pick_phases_and_a_limit_picks_hosts(flags, expected):
    done = mine(imported(), flags=[*flags, "--limit=gpu-2"])
    phases = {"gpu_plan_info", "gpu_operator_release", "gpu_verify_pod", "gpu_report"}
    assert (done.code, phases & {item["action"] for item in done.records}) == (0, expected), done
    assert {item["host"] for item in done.records} <= {"gpu-2"}


def test_the_plan_of_an_earlier_play_does_not_widen_a_later_one():
    change = {"gpu_operator_values": {"mig": {"strategy": "mixed"}}}
    done = mine(
        imported("preflight", gpu_hosts="gpu_nodes", **change),
        {"hosts": "gpu-1", "vars": change, "tasks": roles("gpu_operator")},
    )
    assert (done.verdicts["gpu-1"], revisions()) == ("change-beyond-limit", 1), done


def test_a_role_with_other_settings_plans_again_and_an_include_can_leave_hosts_out():
    some = {**roles("gpu_operator", by="include_role")[0], "when": "inventory_hostname == 'gpu-2'"}
    other = {**some, "vars": {"gpu_operator_values": {"mig": {"strategy": "mixed"}}}}
    done = mine({"hosts": "gpu-1,gpu-2", "tasks": [some, other]})
    assert [row["name"] for row in done.result("gpu_operator_release")["nodes"]] == ["gpu-2"], done
    assert ("change-beyond-limit" in codes(done.result("gpu_plan_info")), revisions()) == (True, 1), done


def test_variables_that_an_import_cannot_see_stop_the_run():
    (FOLDER / "mine.yml").write_text(json.dumps([imported(gpu_hosts="gpu-1")]))
    (RUN / "all.yml").write_text(json.dumps([{"import_playbook": "project/mine.yml"}]))
    before = cluster_state()
    done = playbook(RUN / "all.yml", cwd=FOLDER, env=project.environment(FOLDER))  # No inventory is beside it.
    assert (done.verdicts, cluster_state()) == ({"gpu-1": "playbook-vars-unread"}, before), done
    assert "gpu_proxy for gpu-1" in done.stdout
    done = playbook("mine.yml", "--check", cwd=FOLDER, env=project.environment(FOLDER), gpu_proxy={})  # -e wins anyway.
    assert "playbook-vars-unread" not in done.output


def test_two_clusters_take_an_import_each():
    helm_list = ["helm", "list", "--all-namespaces", "--short", f"--kubeconfig={second.KUBECONFIG}"]
    with second.running("gpu-7"):
        flags = ["-i", second.INVENTORY]
        hosts = {"gpu-1": {"cluster_file": KUBECONFIG}, "gpu-7": {"cluster_file": second.KUBECONFIG}}
        inventory = {"all": {"hosts": hosts}}
        for way in (
            {"vars": {"gpu_kubeconfig": "{{ cluster_file }}"}},
            {"module_defaults": {GROUP: {"kubeconfig": "{{ cluster_file }}"}}},
            {"environment": {"K8S_AUTH_KUBECONFIG": "{{ cluster_file }}"}},
        ):
            done = mine({"hosts": "gpu-7,gpu-1", **way, "tasks": roles()}, flags=flags, inventory=inventory)
            assert (done.verdicts, done.changed) == (dict.fromkeys(hosts, "settings-differ"), 0), done
        assert not run(*helm_list).strip()

        imports = [imported(gpu_hosts=name, gpu_kubeconfig="{{ cluster_file }}") for name in hosts]
        done = mine(*imports, flags=flags, inventory=inventory)
        assert (done.code, done.verdicts) == (0, dict.fromkeys(hosts, "passed")), done
        assert (run(*helm_list).split(), revisions()) == (["gpu-operator"], 1)
