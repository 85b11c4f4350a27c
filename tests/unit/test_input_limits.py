"""Every kind of file that users give us: as editors save it, past the limits, and with bytes spoilt at random."""

import json
import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from plugins.module_utils._core.redact import redact_text
from plugins.module_utils._diagnosis import bundle
from plugins.module_utils._findings import StopError
from plugins.module_utils._host.model import Runtime
from plugins.module_utils._proxy import Proxy
from plugins.module_utils._runtime import containerd, daemon_json, view
from plugins.module_utils._runtime.transaction import text_of
from plugins.module_utils._values import templates
from plugins.module_utils._values.files import read_settings
from plugins.module_utils._values.templates import Reads
from plugins.plugin_utils._containerd_edit import plan_edit

BINARY = "/usr/bin/nvidia-container-runtime"
CRI = 'plugins."io.containerd.grpc.v1.cri"'
DUMP = f"""version = 2
[{CRI}.containerd]
  default_runtime_name = "runc"
  [{CRI}.containerd.runtimes.runc]
    runtime_type = "io.containerd.runc.v2"
"""
NODE = {"kind": "Node", "metadata": {"name": "gpu-1", "labels": {"owner": "Zoë"}}}
NO_PROXY = {"https": None, "no_proxy": [], "ca_file": None}
LIST = {"kind": "List", "items": [NODE]}


def read_bundle(file):
    return bundle.load(file).nodes


def edit_containerd(file):
    return plan_edit([[str(file), text_of(file)]], DUMP, None, BINARY, as_default=True).handlers


def edit_docker(file):
    return daemon_json.parse(file, daemon_json.add(file, text_of(file), None, BINARY, True)[0])


# By file name: what reads it, a good text, and the code of a refusal.
KINDS = {
    "values.yml": (
        lambda file: read_settings([str(file)], {}).values,
        "# Zoë's\ndriver: &d\n  enabled: false\n  env: [{name: A, value: '1'}]\ntoolkit:\n  <<: *d\n",
        "values-file-invalid",
    ),
    "bundle.yml": (read_bundle, yaml.safe_dump(LIST, allow_unicode=True), "bundle-invalid"),
    "bundle.json": (read_bundle, json.dumps(LIST, indent=1, ensure_ascii=False), "bundle-invalid"),
    "config.toml": (edit_containerd, f'# Zoë\'s\nimports = ["conf.d/*.toml"]\n{DUMP}', "runtime-config-"),
    "daemon.json": (edit_docker, '{\n "labels": ["Zoë"],\n "runtimes": {"a": {"path": "b"}}\n}\n', "runtime-config-"),
}
SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "no last newline": lambda text: text.rstrip().encode(),
    "spaces at line ends": lambda text: text.replace("\n", "  \n").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}
BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 10}]\n" for n in range(1, 12))
MERGE_BOMB = "a0: &a0 {x: 1}\n" + "".join(f"a{n}: &a{n} {{<<: [{f'*a{n - 1}, ' * 10}]}}\n" for n in range(1, 12))
LONG_BOMB = f"a: &a {'x' * 500_000}\nb: [{'*a, ' * 50_000}]\n"  # Few items, and 25 GB once written out.
# About 12 million items: too few for a limit that only counts them, in a file of 400 bytes.
SMALL_BOMB = "kind: Node\nmetadata: {name: a}\n" + BOMB.partition("a7:")[0] + "a7: [*a6, *a6, *a6, *a6]\n"


def read(folder, name, data):
    (folder / name).write_bytes(data)
    return KINDS[name][0](folder / name)


def refusal(folder, name, data):
    with pytest.raises(StopError) as caught:
        read(folder, name, data)
    [finding] = caught.value.findings
    assert finding.code.startswith(KINDS[name][2])
    return finding.evidence[0]


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("name", KINDS)
def test_as_editors_save_it(tmp_path, name, way):
    _, text, code = KINDS[name]
    if way == "UTF-16" and code == "runtime-config-":  # The runtime would not read it either.
        assert "save it as UTF-8" in refusal(tmp_path, name, SAVED[way](text))
    else:
        assert read(tmp_path, name, SAVED[way](text)) == read(tmp_path, name, text.encode())


@pytest.mark.parametrize("name", KINDS)
def test_too_large(tmp_path, name):
    with (tmp_path / name).open("wb") as file:
        file.truncate(2**40)  # It is sparse, and could not be read whole.
    with pytest.raises(StopError) as caught:
        KINDS[name][0](tmp_path / name)
    assert "larger than" in caught.value.findings[0].evidence[0]


@pytest.mark.parametrize("levels", [60, 400, 100_000])
@pytest.mark.parametrize("name", KINDS)
def test_too_deep(tmp_path, name, levels):
    nested = "[" * levels + "]" * levels
    text = f"a = {nested}" if name == "config.toml" else f'{json.dumps(NODE)[:-1]}, "a": {nested}}}'
    assert re.search("levels|nesting", refusal(tmp_path, name, text.encode()))


@pytest.mark.parametrize("text", ["[a" + ".a" * 5000 + "]", "a" + ".a" * 5000 + " = 1"], ids=["table", "key"])
def test_too_deep_by_dots(tmp_path, text):
    assert "levels" in refusal(tmp_path, "config.toml", text.encode())


@pytest.mark.parametrize("bomb", [BOMB, MERGE_BOMB, LONG_BOMB, SMALL_BOMB, "a: &a [*a]"], ids=range(5))
@pytest.mark.parametrize("name", KINDS)
def test_an_alias_bomb(tmp_path, name, bomb):
    reason = refusal(tmp_path, name, bomb.encode())
    assert "aliases" in reason or not name.endswith(".yml")  # To the others, it is not their format.


PIECES = [
    *"[]{}:,=\"'#&*!|>?-.\n\t \\",
    "<<",
    "null",
    "1e999",
    "0x",
    "0o9",
    "\0",
    "\ufeff",
    "!!set ",
    "!!int ",
    "!!bool ",
]
PIECES += ["---\n", "version", "plugins", "imports", "runtimes", "nvidia", "items", "kind", "\\ud800"]


@st.composite
def spoilt(draw, text):
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(st.sampled_from(["", *PIECES])) + text[start + draw(st.integers(0, 12)) :]
    return text


@pytest.mark.parametrize("name", KINDS)
@settings(max_examples=300)
@given(data=st.data())
def test_a_spoilt_file_is_read_or_refused_with_a_finding(tmp_path_factory, name, data):
    try:
        read(tmp_path_factory.getbasetemp(), name, data.draw(spoilt(KINDS[name][1])).encode())
    except StopError as error:
        assert error.findings[0].code.startswith(KINDS[name][2])  # noqa: PT017


@pytest.mark.parametrize("value", ["!!bool x", "!!int ''", "!!float ''", "!!int x", "!!python/name:os.system"])
def test_a_value_that_does_not_fit_its_tag(tmp_path, value):
    assert refusal(tmp_path, "values.yml", f"a: {value}".encode())


WORDS = ["{{", "}}", "{{-", "(", ")", "|", ":=", '"', "`", "/*", "*/", ".", "$", "$a", ",", '"b"', "if", "else", "end"]
WORDS += ["with", "range", "define", "include", "index", "toYaml", "hasKey", "dig", "get", ".Values", ".Values.a.b"]


@settings(max_examples=500)
@given(actions=st.lists(st.lists(st.sampled_from(WORDS), max_size=6).map(" ".join), max_size=6))
def test_a_broken_template_does_not_hide_the_keys_before_it(actions):
    reads = Reads()
    templates.scan("{{ .Values.first }}" + "".join(f"{{{{ {action} }}}}" for action in actions), reads)
    assert reads.covers(("first",))


@settings(max_examples=300)
@given(url=spoilt("proxy.example.com:3128/"))
def test_a_spoilt_proxy_url_never_shows_its_password(url):
    try:
        shown = redact_text(Proxy.from_option({**NO_PROXY, "http": f"http://ops:s3cret@{url}"}).http)
    except StopError as error:
        shown = repr(error.findings)
    assert "s3cret" not in shown


@settings(max_examples=300)
@given(text=spoilt(DUMP))
def test_what_a_runtime_prints_never_yields_a_handler_that_it_does_not_name(text):
    runtime = Runtime()
    containerd.read_dump(text, runtime)
    tables = view.crio_tables(text.replace(f"{CRI}.containerd", "crio.runtime"))
    assert all(name in text for name in (*runtime.handlers, *tables))
