"""Edits are judged by a real containerd: afterwards, its own view differs only by the NVIDIA entry."""

import shutil
import subprocess
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._findings import StopError
from plugins.module_utils._host.model import Runtime
from plugins.module_utils._runtime.containerd import read_dump
from plugins.plugin_utils._containerd_edit import Wanted, plan_edit
from tests.unit.builders import BINARY

CRI = 'plugins."io.containerd.grpc.v1.cri"'
RUNC = f'[{CRI}.containerd.runtimes.runc]\nruntime_type = "io.containerd.runc.v2"\n'
SYSTEMD = f"{RUNC}[{CRI}.containerd.runtimes.runc.options]\nSystemdCgroup = true # as the kubelet\n"
CRUN = f'[{CRI}.containerd.runtimes.crun]\nruntime_type = "io.containerd.runc.v2"\noptions = {{ BinaryName = "crun", SystemdCgroup = true }}\n'
FILES = {
    "empty": "",
    "comments only": "# nothing yet\n",
    "no final newline": "version = 2",
    "version 1": '[plugins.cri]\nsandbox_image = "pause:1"\n',
    "systemd cgroups": f"# site\nversion = 2\n{SYSTEMD}",
    "windows": f"\ufeff# site\nversion = 2\n{SYSTEMD}".replace("\n", "\r\n"),
    "single quotes": f"version = 2\n{SYSTEMD}".replace('"', "'"),
    "another default": f'version = 2\n[{CRI}.containerd]\ndefault_runtime_name = "crun" # faster\n{RUNC}{CRUN}',
    "tables out of order": f'version = 2\n{RUNC}[metrics]\naddress = ":1"\n[{CRI}.cni]\nbin_dir = "/x"\n[debug]\nlevel = "info"\n{CRUN}',
    "inline tables": f'version = 2\n[{CRI}.containerd]\nruntimes = {{ runc = {{ runtime_type = "io.containerd.runc.v2", options = {{ SystemdCgroup = true }} }} }}\n',
}


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    if not shutil.which("containerd"):
        pytest.skip("needs containerd, which `make unit` brings")
    file = tmp_path_factory.mktemp("containerd") / "config.toml"

    def run(text):
        file.write_bytes(text.encode())
        return subprocess.check_output(["containerd", "--config", file, "config", "dump"], text=True)

    return run


def check_round_trip(dump, text, as_default):
    def edit(text, wanted):
        return plan_edit([("config.toml", text)], dump(text), wanted)

    before = tomllib.loads(dump(text))
    added = edit(text, Wanted(BINARY, as_default))
    after = tomllib.loads(dump(added.content))
    old, new = (view["plugins"]["io.containerd.grpc.v1.cri"]["containerd"] for view in (before, after))
    handler = new["runtimes"].pop("nvidia")
    model = old["runtimes"][old["default_runtime_name"]]["options"]
    assert handler["options"]["BinaryName"] == BINARY
    assert handler["options"].get("SystemdCgroup", False) == model.get("SystemdCgroup", False)
    assert new["default_runtime_name"] == ("nvidia" if as_default else old["default_runtime_name"])
    new["default_runtime_name"] = old["default_runtime_name"]
    assert after == before
    assert all(line.partition("#")[2].strip() in added.content for line in text.splitlines())
    assert added.content.count("\r\n") == (added.content.count("\n") if "\r\n" in text else 0)
    assert added.content.startswith("\ufeff") == text.startswith("\ufeff")
    assert edit(added.content, Wanted(BINARY, as_default)) is None
    assert tomllib.loads(dump(edit(added.content, Wanted(None, undo=added.undo)).content)) == before


@pytest.mark.parametrize("as_default", [True, False])
@pytest.mark.parametrize("name", FILES)
def test_only_the_nvidia_entry_differs(dump, name, as_default):
    check_round_trip(dump, FILES[name], as_default)


def test_containerds_own_default_file(dump):
    check_round_trip(dump, subprocess.check_output(["containerd", "config", "default"], text=True), True)


@pytest.mark.parametrize("name", ["site-settings", "no-runtimes-table"])
def test_files_from_sites(dump, shared, name):
    check_round_trip(dump, (shared / f"cases/runtime/{name}.toml").read_text(), True)


TABLES = [
    SYSTEMD,
    f'[{CRI}]\nsandbox_image = "p:1"\n',
    f'[{CRI}.cni]\nbin_dir = "/x"\n',
    "[debug]\nlevel = 'info'\n",
    "# a note\n",
    f'[{CRI}.containerd]\nsnapshotter = "native"\n',
]


@given(tables=st.lists(st.sampled_from(TABLES), unique=True), as_default=st.booleans())
def test_tables_in_any_order(dump, tables, as_default):
    check_round_trip(dump, "version = 2\n" + "\n".join(tables), as_default)


def test_a_binary_name_in_another_letter_case_goes(dump):
    text = f'version = 2\n{RUNC}{RUNC.replace(".runc]", ".nvidia]")}options = {{ BinaryName = "{BINARY}", binaryName = "runc" }}\n'
    content = plan_edit([("config.toml", text)], dump(text), Wanted(BINARY)).content
    runtimes = tomllib.loads(content)["plugins"]["io.containerd.grpc.v1.cri"]["containerd"]["runtimes"]
    assert runtimes["nvidia"]["options"] == {"BinaryName": BINARY}


def test_version_3():
    """The lab has no containerd 2.x, so the file stands in for its own dump."""
    table = "plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc"
    text = (
        f"version = 3\n[{table}]\n  runtime_type = 'io.containerd.runc.v2'\n[{table}.options]\n  SystemdCgroup = true\n"
    )
    edit = plan_edit([("config.toml", text)], text, Wanted(BINARY, as_default=True))
    section = tomllib.loads(edit.content)["plugins"]["io.containerd.cri.v1.runtime"]["containerd"]
    assert section["runtimes"]["nvidia"]["options"] == {"SystemdCgroup": True, "BinaryName": BINARY}
    view = Runtime(version="2.1.4")
    read_dump(edit.content, view)
    assert (view.handlers, view.default, view.cdi) == ({"runc": "runc", "nvidia": BINARY}, "nvidia", True)


def test_a_file_that_does_not_parse_is_refused_with_its_line():
    with pytest.raises(StopError, match="line 2"):
        plan_edit([("config.toml", "version = 2\n[plugins\n")], "", Wanted(BINARY))
