"""The text of Docker's daemon.json and of CRI-O's drop-in."""

import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._findings import StopError
from plugins.module_utils._runtime import crio, daemon_json, view
from tests.unit.builders import BINARY

PATH = Path("daemon.json")
KATA = {"kata": {"path": "/usr/bin/kata-runtime"}}
CONFIGS = st.fixed_dictionaries(
    {},
    optional={
        "runtimes": st.sampled_from([KATA, {**KATA, "nvidia": {"path": "/old", "runtimeArgs": ["--debug"]}}]),
        "default-runtime": st.sampled_from(["runc", "kata"]),
        "labels": st.just(["büro=1"]),
        "features": st.just({"buildkit": True}),
    },
)


@given(config=CONFIGS, indent=st.sampled_from([None, 2, 4, "\t"]), windows=st.booleans(), as_default=st.booleans())
def test_only_the_nvidia_entry_differs_and_it_can_be_undone(config, indent, windows, as_default):
    text = json.dumps(config, indent=indent, ensure_ascii=False) + "\n"
    text = "\ufeff" + text.replace("\n", "\r\n") if windows else text
    added, undo = daemon_json.add(PATH, text, None, BINARY, as_default)
    runtimes = config.get("runtimes", {})
    expected = {**config, "runtimes": {**runtimes, "nvidia": {**runtimes.get("nvidia", {}), "path": BINARY}}}
    assert daemon_json.parse(PATH, added) == {**expected, **({"default-runtime": "nvidia"} if as_default else {})}
    assert (added.startswith("\ufeff"), added.count("\r\n")) == (windows, added.count("\n") * windows)
    assert daemon_json.add(PATH, added, undo, BINARY, as_default) == (added, undo)
    assert daemon_json.remove(PATH, added, undo) == text
    touched = json.dumps({**daemon_json.parse(PATH, added), "debug": True})
    assert json.loads(daemon_json.remove(PATH, touched, undo)) == {**config, "debug": True}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{\n  "a": 1,\n}', "line [23]"),
        ("[]", "an object"),
        ('{"runtimes": {"nvidia": "x"}}', "an object"),
        ("[" * 100_000, "50 levels"),
    ],
    ids=["comma", "list", "entry", "deep"],
)
def test_a_file_that_does_not_parse_is_refused(text, reason):
    with pytest.raises(StopError, match=reason):
        daemon_json.add(PATH, text, None, BINARY, False)


def test_cri_os_drop_in_copies_the_monitor_and_not_the_program():
    config = """
# [crio.runtime.runtimes.example]
[crio.runtime.runtimes.crun]
runtime_path = "/usr/libexec/crio/crun"
runtime_root = "/run/crun"
monitor_path = "/usr/libexec/crio/conmon"
allowed_annotations = [
	"io.containers.trace-syscall",
]

# The next table.
[crio.image]
"""
    runtime = tomllib.loads(crio.drop_in(view.crio_tables(config)["crun"], BINARY, True))["crio"]["runtime"]
    handler = {"runtime_path": BINARY, "runtime_type": "oci", "monitor_path": "/usr/libexec/crio/conmon"}
    assert runtime == {
        "default_runtime": "nvidia",
        "runtimes": {"nvidia": {**handler, "allowed_annotations": ["io.containers.trace-syscall"]}},
    }
