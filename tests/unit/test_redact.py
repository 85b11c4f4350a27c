"""The redactor: what it hides, what it must leave alone, and the ways out that it guards."""

import json
import string

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from plugins.module_utils._conflicts.run import restore_command
from plugins.module_utils._core.redact import redact, redact_text
from plugins.module_utils._diagnosis import lines
from plugins.module_utils._entry import Call, attempt
from plugins.module_utils._findings import Finding, StopError, render
from plugins.module_utils._proxy import Proxy
from plugins.module_utils._release.export import without_secrets
from plugins.module_utils._runtime.transaction import Transaction
from plugins.module_utils._values.tree import env_list

NAMES = ["password", "DB_PWD", "X-Api-Key", "remote-token", "NGC_API_KEY", "clientSecret", "PGPASSWORD", "auth"]
NAMES += ["identitytoken", "AWS_SECRET_ACCESS_KEY", "HF_TOKEN_PROD", "proxy_pass", "Authorization", "WANDB_KEY"]
# N is a secret's name, and § the secret.
FORMS = [
    *("N=§", "N = §", "N: §", "N:§", "--N=§", "--N §", "-N '§'", "export N='§ §'", 'N = "a\\" §"', "?a=1&N=§&b=2"),
    *('N = """\n§\n§"""', "N = '''\n§\n'''", 'N = ["§", "]§"]', "N = [\n  '§',\n]", "N: |\n  §\n  §", "N=[§]"),
    *('{"N":"§"}', "{'N': b'§'}", 'msg="sent N=§"', 'msg="{\\"N\\":\\"§\\"}"', '["--N", "§"]', 'Environment="N=§"'),
    *('{"name": "N", "value": "§"}', "- name: N\n  value: §", "\x1b[1mN\x1b[0m=\x1b[31m§", "N: Token §"),
    *("Bearer §", "Invalid header value b'Bearer §\\n'", "Basic dXNlcjpw§", "nvapi-§", "hf_§", "ghp_§§", "eyJhbG§.§"),
    *("http://me:§@p:3128", "http://me:a@§/§@p", "https://§@git.example.com/a", "https_proxy=me:§@p", "curl -u me:§"),
    *("docker login -u me -p §", "machine m login me password §", "\n  password: my § too"),
    *("\nDB_PASSWORD=my §", "N = [ # mine\n '§' ]", "X-Secret-Header = ['§']", "the API key: §", "\nCookie: a=b; c=§"),
    "-----BEGIN EC PRIVATE KEY-----\nProc-Type: 4\n§\n-----END EC PRIVATE KEY-----",
]
SECRETS = st.text(string.ascii_letters + string.digits, min_size=8, max_size=40).map("Zq7{}".format)
WORDS = st.lists(st.sampled_from(["error", "gpu-1", "nvidia", "a=b", "12:00:01", "(x)", "é", "\n"])).map(" ".join)


def ways_out(text):
    def crash(_call):
        raise ValueError(text)

    finding = Finding("code", text, text, [text])
    yield redact_text(text)
    yield render([finding])
    yield str(StopError(finding))
    yield from lines.that_matter(text)
    for data in (finding.as_dict(), redact({"a": [text]}), attempt(crash, Call({}))):
        yield json.dumps(data)
    yield json.dumps(attempt(lambda _call: {"nodes": [{"note": text}]}, Call({})))


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=15)
@given(name=st.sampled_from(NAMES), secret=SECRETS, before=WORDS, after=WORDS)
def test_no_way_out_shows_a_secret_and_the_text_around_it_stays(form, name, secret, before, after):
    written = (form if "BEGIN" in form or "dXN" in form else form.replace("N", name)).replace("§", secret)
    text = f"{before} {written}\n.{after}"
    assert not [shown for shown in ways_out(text) if secret in shown]
    shown = redact_text(text)
    assert shown.startswith(before)
    assert shown.endswith(f"\n.{after}")
    assert redact_text(shown) == shown


@pytest.mark.parametrize(
    "text",
    [
        restore_command("monitoring", "gpuops-bringup-saved-auth-token"),
        "saved in the Secret monitoring/gpuops-bringup-saved-1",
        'secretName: ngc-secret\nimagePullSecrets: ["ngc"]\nexistingSecret: mine\ntokenFile: /run/token',
        "failed to authorize: failed to fetch anonymous token: unexpected status: 401 Unauthorized",
        'failed to fetch oauth token: Get "https://nvcr.io/proxy_auth?scope=a": dial tcp: i/o timeout',
        'no basic auth credentials; invalid bearer token, Bearer realm="https://nvcr.io"',
        'secret "ngc" not found; couldn\'t find key password in Secret a/b',
        "pod ml/auth: CrashLoopBackOff, on r.example.com/team/auth:v1",
        "https://r.example.com:5000/image@sha256:0 docker-pullable://nginx@sha256:0 ssh://git@example.com/a",
        "automountServiceAccountToken: false\nPWD=/root\nmax_tokens=5 topologyKey: zone",
        "export K8S_AUTH_API_KEY=$(kubectl create token gpu-verify); docker login --password-stdin r",
        'gpgkey=https://example.com/key\r\n[plugins.cri.registry.configs."r".auth]\n"auth": {\n',
        "the test did not pass: CUDA error in hf_hub_download; read `journalctl -u containerd`",
    ],
)
def test_what_is_no_secret_stays(text):
    assert redact_text(text) == text


def test_recorded_objects_and_the_charts_values_hold_no_secret(shared, chart):
    assert redact(chart.defaults) == chart.defaults
    for file in shared.glob("recordings/operator/*/objects.json"):
        assert "********" not in json.dumps(redact(json.loads(file.read_text())))


@given(st.text(st.sampled_from("\x1b\x9b\x07\r\n[]0;m\u202ea\\")))
def test_nothing_can_drive_a_terminal(text):
    assert set(redact_text(text).replace("\r\n", "")) <= set("\n[]0;ma\\")


def test_escapes_go_whole():
    assert redact_text("\x1b[31;1ma\x1b[2J\x1b]0;title\x07b\x1b]8;;http://x\x1b\\c\x1bc") == "abc"


@pytest.mark.parametrize(
    "piece", ["a", "a-", "://a:", "://", "/", " ", "a=[", 'token="', "token=['", "--a ", "eyJ-", "name: a", "\x1b["]
)
def test_a_line_of_500_kib_is_no_trouble(piece):
    """In quadratic time, each of these would take many minutes."""
    line = piece * (500 * 1024 // len(piece))
    assert "hunter2" not in redact_text(f"{line}\n'] password=hunter2")


def test_no_cut_shows_part_of_a_secret():
    assert "hunter" not in lines.shortened(f"{'x ' * 1990}http://me:hunter2hunter2@proxy")


def test_values_are_hidden_by_their_names_and_left_out_of_an_export():
    kept = {"args": ["--debug", "-f", "a"], "env": env_list({"MODE": "x"}), "secretEnv": "mine"}
    more = {
        "args": ["--remote-token=hunter2", "--debug", "--password", "hunter2", "-f", "a"],
        "env": env_list({"DB_PWD": "hunter2", "MODE": "x", "OPTIONS": "--token=hunter2"}),
        "headers": {"X-Api-Key": ["hunter2"]},
        "pin": {"password": 424242},
    }
    values = {"dcgmExporter": {**kept, **more}}
    assert not {"hunter2", "424242"} & set(yaml.safe_dump(redact(values)).replace("=", " ").split())
    assert without_secrets(values)[0] == {"dcgmExporter": kept}


def test_a_diff_hides_what_the_file_keeps(tmp_path):
    text = 'password = """\nhunter2"""\nX-Api-Key = ["hunter2"]\nsandbox_image = "pause"\n'
    change = Transaction({tmp_path / "config.toml": text})
    assert change.diffs()[0]["after"] == 'password = "********"\nX-Api-Key = ********\nsandbox_image = "pause"\n'
    assert attempt(lambda _call: {"files": [["config.toml", text]]}, Call({}))["files"][0][1] == text


def test_a_given_secret_loses_its_newline_and_is_hidden_where_a_server_repeats_it():
    given = {"rancher": {"token": "r4ncher-s3cret\n"}, "mirror": {"username": "me\n", "password": "nvidia\r\n"}}

    def run(call):
        assert call.params == {
            "rancher": {"token": "r4ncher-s3cret"},
            "mirror": {"username": "me", "password": "nvidia"},
        }
        return {"said": "nvidia.com/gpu: who is r4ncher-s3cret?"}

    assert attempt(run, Call(given)) == {"said": "nvidia.com/gpu: who is ********?"}


@pytest.mark.parametrize("login", ["me:nvidia\n", "me\n:nvidia\r\n", "me:nvidia%0A"])
def test_a_proxys_password_may_end_in_a_newline(login):
    option = {"http": f"http://{login}@p:3128", "https": None, "no_proxy": None, "ca_file": None}
    assert Proxy.from_option(option).http == "http://me:nvidia@p:3128"


def test_a_certificate_that_hosts_will_trust_is_not_taken_for_a_secret():
    step = {"ca": "-----BEGIN CERTIFICATE-----\nMIIB+Pw==\n-----END CERTIFICATE-----\n"}
    assert attempt(lambda _call: {"runtime_proxy": step}, Call({}))["runtime_proxy"] == step
