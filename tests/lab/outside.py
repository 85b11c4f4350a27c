"""The world beyond the proxy: a chart repository and a package mirror that only a proxy can reach."""

import functools
import http.server
import os
import shutil
import ssl
import sys
import threading

import yaml

from . import network
from .paths import CA, CHART, PROXY_ADDRESS, SECOND, SOURCE, STATE
from .processes import run, start

CHART_HOST = "helm.ngc.nvidia.com"
MIRROR_HOST = "packages.example.com"
REGISTRY_HOSTS, REGISTRY_ADDRESS = ("nvcr.io", "registry.k8s.io"), "127.0.0.2"
HOSTS = (CHART_HOST, MIRROR_HOST, *REGISTRY_HOSTS)
HOSTS_FILE = STATE / "outside-hosts"
WEB = STATE / "web"
PASSWORD = "s3cret-word"
PROXY_WITH_PASSWORD = f"http://ops:{PASSWORD}@{PROXY_ADDRESS}:3129"

DEFAULT_VERSION = "v26.7.0"
VERSION = os.environ.get("GPU_OPERATOR_VERSION") or DEFAULT_VERSION
# A later chart, whose only news are its default driver and a field in its CRD.
NEXT_VERSION, NEXT_DRIVER, NEXT_FIELD = "v99.0.0", "999.1.1", "novelty"
BAD_DRIVER = "999.6.6"  # It loads, and the second GPU then gets its sums wrong: see standins/node/install-driver.


def launch():
    _publish_charts()
    if SECOND:  # The first cluster's servers are there already.
        return
    (WEB / "kernel-headers.deb").write_text("headers\n")
    HOSTS_FILE.write_text(
        f"127.0.0.1 localhost {CHART_HOST} {MIRROR_HOST}\n{REGISTRY_ADDRESS} {' '.join(REGISTRY_HOSTS)}\n"
    )
    inside = network.attach("outside", PROXY_ADDRESS)
    start("web", *inside, sys.executable, "-m", __name__)
    with_hosts = ["unshare", "--mount", "sh", "-c", f'mount --bind {HOSTS_FILE} /etc/hosts && exec "$@"', "-"]
    for name, settings in {"proxy": "Port 3128", "proxy-auth": f"Port 3129\nBasicAuth ops {PASSWORD}"}.items():
        config = STATE / f"{name}.conf"
        config.write_text(f"Listen {PROXY_ADDRESS}\nTimeout 60\nMaxClients 50\nLogLevel Connect\n{settings}\n")
        start(name, *inside, *with_hosts, "tinyproxy", "-d", "-c", config)


def _publish_charts():
    shutil.copytree(os.environ.get("GPU_OPERATOR_CHART") or SOURCE / "chart", CHART)
    newer = shutil.copytree(CHART, STATE / "next-chart")
    values = yaml.safe_load((newer / "values.yaml").read_text())
    values["driver"]["version"] = NEXT_DRIVER
    (newer / "values.yaml").write_text(yaml.safe_dump(values))
    file = next(newer.glob("crds/*clusterpolic*"))
    crd = yaml.safe_load(file.read_text())
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"][NEXT_FIELD] = {
        "type": "string"
    }
    file.write_text(yaml.safe_dump(crd))
    repository = WEB / "nvidia"
    for folder, version in ((CHART, VERSION), (newer, NEXT_VERSION)):
        run("helm", "package", folder, "--version", version, "--destination", repository)
    run("helm", "repo", "index", repository, "--url", f"https://{CHART_HOST}/nvidia")


def _serve():
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=WEB)
    plain, secure = (http.server.ThreadingHTTPServer(("127.0.0.1", port), handler) for port in (80, 443))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(CA, CA.with_suffix(".key"))
    secure.socket = context.wrap_socket(secure.socket, server_side=True)
    threading.Thread(target=plain.serve_forever).start()
    secure.serve_forever()


if __name__ == "__main__":
    _serve()
