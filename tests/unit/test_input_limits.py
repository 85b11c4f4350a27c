"""Every kind of file that users give us: as editors save it, past the limits, and with bytes spoilt at random."""

import gzip
import json
import os
import re
import shutil
import tarfile
import tracemalloc

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from plugins.module_utils._cluster import credentials
from plugins.module_utils._core.redact import redact_text
from plugins.module_utils._diagnosis import bundle
from plugins.module_utils._entry import Call, attempt
from plugins.module_utils._findings import StopError
from plugins.module_utils._host.model import Runtime
from plugins.module_utils._options import CLUSTER
from plugins.module_utils._proxy import Proxy
from plugins.module_utils._release import export, offline
from plugins.module_utils._release.mirror import Mirror
from plugins.module_utils._runtime import containerd, daemon_json, view
from plugins.module_utils._runtime.transaction import text_of
from plugins.module_utils._values import templates
from plugins.module_utils._values.files import documents, read_settings
from plugins.module_utils._values.templates import Reads
from plugins.plugin_utils._containerd_edit import plan_edit
from tests.lab.paths import SOURCE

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


def check_values(**params):
    options = {**dict.fromkeys(("version", "proxy", "mirror", "kubernetes_version")), "chart": str(SOURCE / "chart")}
    return offline.run(Call({**options, **params}))


def log_in(**params):
    return credentials.load(dict.fromkeys(CLUSTER) | params)


def with_kubeconfig(file, cluster=None, user=None):
    config = {
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": "https://10.1.2.3", **(cluster or {})}}],
        "users": [{"name": "a", "user": user or {}}],
    }
    with open(f"{file}.config", "w") as stream:
        json.dump(config, stream)
    return log_in(kubeconfig=stream.name)


READERS = {
    "proxy's CA": lambda file: Proxy.from_option({**NO_PROXY, "http": "http://p", "ca_file": file}),
    "kubeconfig": lambda file: log_in(kubeconfig=file),
    "cluster's CA": lambda file: with_kubeconfig(file, cluster={"certificate-authority": file}),
    "token": lambda file: with_kubeconfig(file, user={"tokenFile": file}),
    "client's key": lambda file: log_in(host="https://10.1.2.3", api_key="a", client_key=file),
    "Rancher's CA": lambda file: attempt(lambda _call: {}, Call({"rancher": {"ca_file": file}})),
    "chart": lambda file: check_values(chart=file),
    "package file": lambda file: Mirror(package_files=[file]).package_sources(),
    "values": lambda file: read_settings([file], {}),
    "policy": lambda file: export._from_file(None, None, file),
    "bundle": lambda file: bundle.load(SOURCE / file),
    "runtime's config": text_of,
}


def said(read, *arguments, **options):
    try:
        return str(read(*arguments, **options)["findings"])
    except StopError as error:
        return str(error)


@pytest.mark.parametrize("kind", ["3 GB", "pipe"])
@pytest.mark.parametrize("name", READERS)
def test_a_file_with_no_end_in_sight(tmp_path, monkeypatch, name, kind):
    file = tmp_path / "file"
    if kind == "pipe":
        monkeypatch.setattr("plugins.module_utils._core.files._SILENT_SECONDS", 0)
        os.mkfifo(file)
    else:
        file.touch()
        os.truncate(file, 3 * 2**30)  # It is sparse.
    reason = said(READERS[name], str(file))
    file.unlink()
    assert re.search("larger than" if kind == "3 GB" else "it is a pipe|not a regular file|File does not exist", reason)


def test_a_device_with_no_end():
    assert "larger than" in said(read_settings, ["/dev/zero"], {})


def test_a_chart_that_is_large_only_inside(tmp_path):
    folder = shutil.copytree(SOURCE / "chart", tmp_path / "chart")
    (folder / "templates/large.yaml").touch()
    os.truncate(folder / "templates/large.yaml", 3 * 2**30)
    assert "templates/large.yaml is larger than" in said(check_values, chart=str(folder))
    shutil.rmtree(folder)
    (tmp_path / "many.tgz").write_bytes(gzip.compress(tarfile.TarInfo("chart/a").tobuf() * 20_000))
    assert "over 10000 files" in said(check_values, chart=str(tmp_path / "many.tgz"))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("".join(f"key{number}: 1\n" for number in range(30_000)), "over 20000 keys"),
        ("".join(f"---\ndriver: {{key{number}: 1}}\n" for number in range(20_000)), "over 100 documents"),
        ("driver: !!set {a, b}", "line 1: the tag !!set"),
        ("a: 1\nb: !!omap [a: 1]", "line 2: the tag !!omap"),
        ("password: !hunter2 a", "line 1: a !tag is not"),
        ("driver:\n  version: {{ my_driver }}", "line 2: a map or a list stands where a key belongs"),
    ],
    ids=range(6),
)
def test_yaml_that_is_no_values_file(tmp_path, text, reason):
    assert reason in refusal(tmp_path, "values.yml", text.encode())


@pytest.mark.parametrize(("count", "reason"), [(30_000, "over 20000 keys"), (3000, "over 200 faults")])
def test_unknown_keys_by_the_thousand(helm, count, reason):
    assert reason in said(check_values, release_values={f"key{number}": 1 for number in range(count)})


def test_yaml_takes_no_more_memory_than_json():
    nodes = [{**NODE, "metadata": {"name": f"gpu-{number}", "labels": {"pool": "gpu"}}} for number in range(2000)]
    peaks = []
    for text, load in ((json.dumps([nodes]), json.loads), (yaml.safe_dump(nodes), documents)):
        tracemalloc.start()
        found = load(text)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert found == [nodes]
    assert peaks[1] < 2 * peaks[0]


TREES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e3, 1e3) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("ab1 :<"), inner),
)


@given(tree=TREES, flow=st.booleans())
def test_yaml_is_read_as_it_was_written(tree, flow):
    twice = [tree, tree]  # The second becomes an alias.
    assert documents(yaml.safe_dump(twice, default_flow_style=flow)) == [twice]


def test_of_merged_maps_the_first_wins_and_the_maps_own_keys_win_over_all():
    text = "- &a {x: 1, y: 1}\n- &b {y: 2, z: 2}\n- {x: 0, <<: [*a, *b]}"
    assert documents(text) == [yaml.safe_load(text)]
