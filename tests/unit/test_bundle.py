import codecs
import json
from unittest.mock import ANY

import pytest
import yaml

from plugins.module_utils._diagnosis import bundle, verdict
from plugins.module_utils._diagnosis.snapshot import Snapshot
from plugins.module_utils._findings import StopError
from plugins.module_utils._host.model import Driver, HostFacts, Runtime, Toolkit
from tests.unit.builders import NFD_GPU, node

NODES = {"kind": "List", "items": [{**node(labels=NFD_GPU, ready=False), "kind": "Node"}]}


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("get.json", json.dumps(NODES).encode()),
        ("get.json", json.dumps(NODES, indent=4).encode("utf-16")),  # As PowerShell's > writes it.
        ("get.txt", json.dumps(NODES, indent="\t").encode()),
        ("get.yaml", codecs.BOM_UTF8 + b"# mine\r\n" + yaml.safe_dump(NODES, line_break="\r\n").encode()),
        ("one.yml", yaml.safe_dump_all(NODES["items"], explicit_start=True).encode()),
        ("raw.json", json.dumps({"kind": "NodeList", "items": [node(labels=NFD_GPU, ready=False)]}).encode()),
    ],
)
def test_what_kubectl_printed_however_it_was_saved(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert [finding.code for finding in verdict.diagnose(bundle.load(tmp_path / name))] == ["node-not-ready"]


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("a.json", '{"items": [', "line 1"),
        ("a.json", "[" * 100_000, "50 levels"),
        ("a.yml", "", "no objects"),
        ("a.yml", "NAME STATUS\ngpu-1 Ready", "does not hold Kubernetes objects"),
        ("a.json", json.dumps({"metadata": {"annotations": {"gpuops.bringup/bundle": '{"format": 2}'}}}), "later"),
    ],
    ids=range(5),
)
def test_what_is_no_bundle_is_refused_with_the_reason(tmp_path, name, text, reason):
    (tmp_path / name).write_text(text)
    with pytest.raises(StopError, match=f"(?s)bundle-invalid.*{reason}"):
        bundle.load(tmp_path / name)


def test_secrets_stay_out_and_an_earlier_bundles_logs_go(tmp_path):
    container = {
        "name": "main",
        "command": ["train", "--key=hunter2"],
        "args": ["hunter2"],
        "env": [{"name": "ANYTHING", "value": "hunter2"}],
    }
    notes = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}
    pod = {"metadata": {"name": "job", "namespace": "ml", "annotations": notes}, "spec": {"containers": [container]}}
    snapshot = Snapshot({"Pod": [pod]}, lambda *_: "", now=1)
    bundle.save(tmp_path, snapshot, {("ml", "earlier", "main"): "x"})
    log = "+ export HTTPS_PROXY=http://me:hunter2@proxy:3128\nHF_TOKEN=hunter2\nAuthorization: Bearer hunter2\n"
    log += "https://hunter2@git https_proxy=me:hunter2@proxy http://me:2024,hunter2@proxy PROXY_PASS=hunter2\nfailed\n"
    bundle.save(tmp_path, snapshot, {("ml", "job", "main"): log})
    files = sorted(file for file in tmp_path.rglob("*") if file.is_file())
    assert [file.relative_to(tmp_path).as_posix() for file in files] == ["logs/ml/job/main.log", "objects.json"]
    assert not [line for file in files for line in file.read_text().splitlines() if "hunter2" in line]
    assert bundle.load(tmp_path).log(pod, container).endswith("failed\n")


POD = {"metadata": {"name": "job", "namespace": "ml"}, "spec": {"containers": [{"name": "main"}, {"name": "side"}]}}
FACTS = HostFacts([], Driver(), Toolkit(), Runtime(), "standard", None, [])
THEIRS = {"hosts/prod.json": "{}", "logs/2026/12/run.log": "mine", "logs/ml/job/notes.log": "mine"}


def save(folder, *containers, hosts=()):
    snapshot = Snapshot({"Node": [node()], "Pod": [POD]}, lambda *_: "", hosts=dict.fromkeys(hosts, FACTS), now=1)
    bundle.save(folder, snapshot, {("ml", "job", name): f"{name} failed" for name in containers})


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def texts(folder):
    return {file.relative_to(folder).as_posix(): file.read_text() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("as_first_released", [False, True])
def test_a_second_save_replaces_only_the_first(tmp_path, as_first_released):
    save(tmp_path, "main", "side", hosts=["gpu-1"])
    if as_first_released:  # Its files were the same, but for the list of them.
        whole = json.loads((tmp_path / "objects.json").read_text())
        notes = {"format": 1, "now": 1, "absent": [], "unread": [], "kinds": ["Node", "Pod"]}
        whole["metadata"]["annotations"]["gpuops.bringup/bundle"] = json.dumps(notes)
        put(tmp_path, {"objects.json": json.dumps(whole)})
    put(tmp_path, THEIRS)
    first = bundle.load(tmp_path)
    assert (first.hosts, first.log(POD, {"name": "side"})) == ({"gpu-1": FACTS}, "side failed")
    save(tmp_path, "main")
    assert texts(tmp_path) == {**THEIRS, "logs/ml/job/main.log": "main failed", "objects.json": ANY}


def test_a_file_that_the_user_changed_stays_and_is_no_part_of_the_next_bundle(tmp_path):
    save(tmp_path, "side")
    put(tmp_path, {"logs/ml/job/side.log": "with my notes"})
    save(tmp_path, "main")
    assert texts(tmp_path)["logs/ml/job/side.log"] == "with my notes"
    assert bundle.load(tmp_path).log(POD, {"name": "side"}) == ""


@pytest.mark.parametrize(
    ("name", "is_link"),
    [("objects.json", False), ("hosts/gpu-1.json", False), ("objects.json", True), ("hosts", True)],
)
def test_nothing_is_written_over_the_users_file_or_through_a_link(tmp_path, name, is_link):
    theirs = {"objects.json": json.dumps(NODES), "hosts/gpu-1.json": "{}"}
    put(tmp_path / "elsewhere", theirs)
    (tmp_path / "bundle").mkdir()
    if is_link:
        (tmp_path / "bundle" / name).symlink_to(tmp_path / "elsewhere" / name)
    else:
        put(tmp_path / "bundle", {name: theirs[name]})
    before = texts(tmp_path)
    with pytest.raises(StopError, match="in the way"):
        save(tmp_path / "bundle", "main", hosts=["gpu-1"])
    assert texts(tmp_path) == before
