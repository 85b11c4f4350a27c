"""Edits are judged by a real containerd: afterwards, its own view differs only by the NVIDIA entry."""

import json
import shutil
import subprocess
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._findings import StopError
from plugins.module_utils._host.model import Runtime
from plugins.module_utils._runtime.containerd import read_dump
from plugins.plugin_utils._containerd_edit import plan_edit, plan_undo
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


def edit(dump, text, undo=None, as_default=False):
    return plan_edit([("config.toml", text)], dump(text or ""), undo, BINARY, as_default=as_default)


def check_undo(dump, text, added):
    """The very text comes back. If someone has changed the file meanwhile, the first view does, and their change stays."""
    undo = json.loads(json.dumps(added.undo))
    assert plan_undo([("config.toml", added.content)], dump(added.content), undo).content == text
    touched = f"{added.content}\n# theirs\n"
    undone = plan_undo([("config.toml", touched)], dump(touched), undo).content
    assert tomllib.loads(dump(undone)) == tomllib.loads(dump(text or ""))
    assert "# theirs" in undone


def runtimes_section(view):
    plugins = view["plugins"].values()
    return next(plugin["containerd"] for plugin in plugins if "runtimes" in plugin.get("containerd", ()))


def check_round_trip(dump, text, as_default):
    before = tomllib.loads(dump(text))
    added = edit(dump, text, None, as_default)
    after = tomllib.loads(dump(added.content))
    old, new = map(runtimes_section, (before, after))
    handler = new["runtimes"].pop("nvidia")
    default = old["default_runtime_name"]
    model = old["runtimes"][default].get("options", {})
    assert handler["options"]["BinaryName"] == BINARY
    assert handler["options"].get("SystemdCgroup", False) == model.get("SystemdCgroup", False)
    assert new["default_runtime_name"] == ("nvidia" if as_default else default)
    new["default_runtime_name"] = default
    assert after == before
    assert all(line.partition("#")[2].strip() in added.content for line in text.splitlines())
    assert added.content.count("\r\n") == (added.content.count("\n") if "\r\n" in text else 0)
    assert added.content.startswith("\ufeff") == text.startswith("\ufeff")
    assert edit(dump, added.content, added.undo, as_default) is None
    check_undo(dump, text, added)


@pytest.mark.parametrize("as_default", [True, False])
@pytest.mark.parametrize("name", FILES)
def test_only_the_nvidia_entry_differs(dump, name, as_default):
    check_round_trip(dump, FILES[name], as_default)


def test_containerds_own_default_file(dump):
    check_round_trip(dump, subprocess.check_output(["containerd", "config", "default"], text=True), True)


@pytest.mark.parametrize("name", ["site-settings", "no-runtimes-table"])
def test_files_from_sites(dump, shared, name):
    check_round_trip(dump, (shared / f"cases/runtime/{name}.toml").read_text(), True)


def test_version_3_works_on_containerd_2_and_is_refused_before_that(dump, shared):
    text = (shared / "cases/runtime/version-3.toml").read_text()
    if "io.containerd.cri.v1.runtime" in dump(text):
        check_round_trip(dump, text, True)
    else:
        with pytest.raises(StopError, match="needs containerd 2"):
            edit(dump, text)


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


def check_repair(dump, text, options):
    added = edit(dump, text)
    assert (
        tomllib.loads(added.content)["plugins"]["io.containerd.grpc.v1.cri"]["containerd"]["runtimes"]["nvidia"][
            "options"
        ]
        == options
    )
    assert edit(dump, added.content) is None
    check_undo(dump, text, added)


@pytest.mark.parametrize(
    "options",
    [
        f'BinaryName = "{BINARY}", binaryName = "runc"',
        f'BinaryName = "runc", binaryName = "{BINARY}"',
        f'BinaryName = "{BINARY}"',
    ],
)
def test_a_handler_with_two_binary_names_or_another_cgroup_driver_is_repaired(dump, options):
    text = f"version = 2\n{SYSTEMD}{RUNC.replace('.runc]', '.nvidia]')}options = {{ {options} }}\n"
    check_repair(dump, text, {"BinaryName": BINARY, "SystemdCgroup": True})


def test_kubesprays_lower_case(dump, shared):
    check_repair(
        dump,
        (shared / "cases/runtime/lower-case-binary-name.toml").read_text(),
        {"BinaryName": BINARY, "systemdCgroup": True},
    )


def test_no_file_at_all(dump):
    added = edit(dump, None)
    assert tomllib.loads(added.content)["version"] == 2
    check_undo(dump, None, added)


def test_the_import_that_loads_last_is_edited(dump):
    files = [
        ("/c/config.toml", 'version = 2\nimports = ["z.toml", "/c/a*.toml"]\n'),
        ("/c/a.toml", SYSTEMD),
        ("/c/z.toml", RUNC),
    ]
    assert plan_edit(files, dump(f"version = 2\n{SYSTEMD}"), None, BINARY, as_default=False).path == "/c/a.toml"


@pytest.mark.parametrize("version", [3, 4])
def test_later_versions(version):
    """The lab has no containerd 2.x, so the file stands in for its own dump."""
    table = "plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc"
    text = f"version = {version}\n[{table}]\n  runtime_type = 'io.containerd.runc.v2'\n[{table}.options]\n  SystemdCgroup = true\n"
    added = plan_edit([("config.toml", text)], text, None, BINARY, as_default=True)
    section = tomllib.loads(added.content)["plugins"]["io.containerd.cri.v1.runtime"]["containerd"]
    assert section["runtimes"]["nvidia"]["options"] == {"SystemdCgroup": True, "BinaryName": BINARY}
    view = Runtime(version="2.1.4")
    read_dump(added.content, view)
    assert (view.handlers, view.default, view.cdi) == ({"runc": "runc", "nvidia": BINARY}, "nvidia", True)


def test_a_file_that_does_not_parse_is_refused_with_its_line():
    with pytest.raises(StopError, match="line 2"):
        plan_edit([("config.toml", "version = 2\n[plugins\n")], "", None, BINARY, as_default=False)
