from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.redact import redact, redact_text
from plugins.module_utils._findings import StopError
from plugins.module_utils._release.change import next_values, remembering
from plugins.module_utils._release.operands import CHAIN
from plugins.module_utils._release.stored import Record
from plugins.module_utils._values.files import read_settings
from plugins.module_utils._values.tree import env_list, flatten, leaves, merge, nest

TEXT = '# ours\ndriver:\n  version: "580.65"  # pinned\n  built: 2026-01-02\n  at: 12:30\n8080: x\n'


def env(**variables):
    return {"driver": {"env": env_list(variables)}}


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        f"---\n{TEXT}---\n".encode(),
    ],
    ids=["clean", "windows", "utf-16", "documents"],
)
def test_a_values_file_however_it_was_saved(tmp_path, data):
    (tmp_path / "values").write_bytes(data)
    assert read_settings([tmp_path / "values"], {}).values == {
        "driver": {"version": "580.65", "built": "2026-01-02", "at": "12:30"},
        "8080": "x",
    }


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("a: 1\n\tb: s3cret", "line 2"),
        ("- a", "not a map"),
        (BOMB, "aliases"),
        ("a: &a [*a]", "aliases"),
        (
            "a0: &a0 {x: 1}\n"
            + "".join(f"a{n}: &a{n} {{<<: [{', '.join([f'*a{n - 1}'] * 9)}]}}\n" for n in range(1, 12)),
            "aliases",
        ),
        ("a: " + "[" * 500_000, "50 levels|nesting depth"),
        ("a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 60)), "50 levels"),
        ("a: !!python/object:os.system x", "line 1"),
        ("#" * 2**21, "1 MiB"),
    ],
    ids=["tab", "list", "bomb", "cycle", "merge bomb", "deep", "deep by aliases", "tag", "large"],
)
def test_a_values_file_that_is_refused(tmp_path, text, reason):
    (tmp_path / "values").write_text(text)
    with pytest.raises(StopError, match=reason) as caught:
        read_settings([tmp_path / "values"], {})
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    ("live", "record", "settings", "expected"),
    [
        ({}, Record({"a": 1}), {"b": 2}, {"a": 1, "b": 2}),
        ({"a": 1, "theirs": 3}, Record({"a": 1}), {"a": 2}, {"a": 2, "theirs": 3}),
        ({"a": 2, "b": {"c": 1}}, Record({"a": 1}, {"a": 2, "b": {"c": 1}}), {}, {"a": 1}),
        ({"a": "by hand", "b": "by hand"}, Record({"a": 1}, {"b": 2}), {}, {"a": "by hand", "b": "by hand"}),
        (env(THEIRS="1", OURS="2"), Record({}, env(OURS="2")), env(NEW="3"), env(THEIRS="1", NEW="3")),
        (env(A="1", B="2"), Record({}, env(A="1")), env(A="9"), env(A="9", B="2")),
        ({"a": "deployed"}, Record({}, {"a": "failed"}, [{"a": "deployed"}]), {}, {}),
        ({"a": {"b": 1}}, Record(), {"a": None}, {"a": None}),
        ({"empty": {}, "driver": {"env": []}}, Record(), {}, {"empty": {}, "driver": {"env": []}}),
    ],
)
def test_next_values(live, record, settings, expected):
    assert next_values(live, record, settings) == expected


def test_what_a_setting_displaced_comes_back():
    theirs, settings = merge(env(A="1", B="2"), {"c": 3}), merge(env(A="9"), {"c": 4})
    record = replace(remembering(Record(), theirs, settings), applied=settings)
    live = next_values(theirs, record, settings)
    assert flatten(next_values(live, record, {})) == flatten(theirs)


def test_a_record_is_about_one_release():
    def release(born, labels):
        return SimpleNamespace(born=born, secret={"metadata": {"labels": labels}})

    ours = Record({"a": 1}, born="2027", installed=True, crds=["x"])
    assert ours.about(release("2027", {})) == ours
    assert ours.about(release("2028", {})) == ours.about(None) == Record(crds=["x"])
    assert replace(ours, born="").about(release("2027", {"gpuops.bringup/revision": "1"})).installed
    assert not replace(ours, born="").about(release("2027", {})).installed


@pytest.mark.parametrize("password", ["nvidia", "my pass", "2024/abc", "123,abc", "a@b://c"])
def test_any_password_of_a_proxy_is_hidden(password):
    assert redact({"proxy": {"https": f"http://u:{password}@p:1"}}) == {"proxy": {"https": "http://u:********@p:1"}}


TREES = st.dictionaries(
    st.sampled_from("abc"),
    st.recursive(
        st.none() | st.integers(0, 2), lambda inner: st.dictionaries(st.sampled_from("abc"), inner), max_leaves=4
    ),
)


@given(live=TREES, derived=TREES, applied=TREES, settings=TREES)
def test_settings_win_and_a_second_run_changes_nothing(live, derived, applied, settings):
    first = next_values(live, Record(derived, applied), settings)
    assert dict(leaves(settings)).items() <= dict(leaves(first)).items()
    assert next_values(first, Record(derived, settings), settings) == first


@pytest.mark.parametrize(
    ("change", "restarted"),
    [
        ("driver.version", ["driver"]),
        ("driver.upgradePolicy.autoUpgrade", []),
        ("dcgmExporter.serviceMonitor.enabled", []),
        ("cdi.enabled", ["toolkit", "devicePlugin"]),
        ("daemonsets.tolerations", [operand.key for operand in CHAIN]),
    ],
)
def test_which_operands_a_change_restarts(change, restarted):
    assert [operand.key for operand in CHAIN if operand.restarts({}, nest(change, "new"))] == restarted


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("http://u:nvidia@p:3128 nvidia.com", "http://u:********@p:3128 nvidia.com"),
        ("http://u:a@b%$/c@p:3128", "http://u:********@p:3128"),
        ("https://r.example.com:5000/image@sha256:0", "https://r.example.com:5000/image@sha256:0"),
    ],
)
def test_passwords_in_urls_are_hidden(text, shown):
    assert redact_text(text) == shown


def test_secrets_in_a_config_file_are_hidden():
    text = 'K3S_TOKEN=abc\nPATH=/bin\npassword = "x y"\n"auth": "x",\n'
    assert redact_text(text) == 'K3S_TOKEN=********\nPATH=/bin\npassword = "********"\n"auth": "********",\n'


def test_values_are_hidden_by_their_names():
    values = merge(
        env(NGC_API_KEY="x", MODE="x"), {"driver": {"secretEnv": "x", "imagePullSecrets": ["x"]}, "password": "x"}
    )
    expected = merge(values, env(NGC_API_KEY="********", MODE="x"), {"password": "********"})
    assert redact(values) == expected
