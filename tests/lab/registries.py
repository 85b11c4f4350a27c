"""Two real registries: the public one beyond the proxy, and a mirror inside, which wants a login and has no image."""

import base64
import hashlib
import json
import sys

from . import images, network, outside
from .paths import CA, CONTROL_PLANE, STATE
from .processes import run, start, until

MIRROR = f"{CONTROL_PLANE}:5000"
PACKAGE_MIRROR = f"http://{CONTROL_PLANE}:8080"
USER, PASSWORD = "puller", "m1rror-word"
_PASSWORD_HASH = "$2b$04$QDuIviPkriL6COm2WPBRbufB7ClB9Fxhs8EKLI9VIMU87M1ug6m1a"
_OCI = "application/vnd.oci.image"


def launch():
    (STATE / "htpasswd").write_text(f"{USER}:{_PASSWORD_HASH}\n")
    _serve("public", network.inside("outside"), f"{outside.REGISTRY_ADDRESS}:443")
    _serve("mirror", [], MIRROR, auth={"htpasswd": {"realm": "lab", "path": str(STATE / "htpasswd")}})
    start("packages", sys.executable, "-m", "http.server", "--bind", CONTROL_PLANE, "--directory", outside.WEB, 8080)
    for names, config in images.configs():
        for name in names:
            _store("public", name, config)
    for name in ("public", "mirror"):
        until(f"the {name} registry", lambda name=name: "listening on" in (STATE / f"{name}.log").read_text())
    (STATE / "packages.list").write_text(f"deb {PACKAGE_MIRROR} noble main\n")
    logins = STATE / "logins.json"
    logins.write_text(
        json.dumps({"auths": {MIRROR: {"auth": base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()}}})
    )
    chart = outside.WEB / f"nvidia/gpu-operator-{outside.VERSION}.tgz"
    run("helm", "push", chart, f"oci://{MIRROR}/charts", f"--registry-config={logins}")


def copy(source, target):
    """Copy an image of the public registry to the mirror."""
    [config] = [config for names, config in images.configs() if source in names]
    _store("mirror", target, config)


def _serve(name, prefix, address, **more):
    http = {"addr": address, "tls": {"certificate": str(CA), "key": str(CA.with_suffix(".key"))}}
    config = STATE / f"{name}.yml"
    storage = {"filesystem": {"rootdirectory": str(STATE / name)}}
    config.write_text(json.dumps({"version": "0.1", "storage": storage, "http": http, **more}))
    start(name, *prefix, "docker-registry", "serve", config)


def _store(registry, name, config):
    """Straight into the registry's folder, since the public one cannot be reached from here."""
    repository, _, tag = name.partition("/")[2].rpartition(":")
    root = STATE / registry / "docker/registry/v2"

    def write(path, data):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(data)

    def blob(data, kind, folder="_layers"):
        digest = hashlib.sha256(data).hexdigest()
        write(f"blobs/sha256/{digest[:2]}/{digest}/data", data)
        write(f"repositories/{repository}/{folder}/sha256/{digest}/link", f"sha256:{digest}".encode())
        return {"mediaType": f"{_OCI}.{kind}", "digest": f"sha256:{digest}", "size": len(data)}

    parts = {"config": blob(config, "config.v1+json"), "layers": [blob(images.layer(), "layer.v1.tar")]}
    manifest = json.dumps({"schemaVersion": 2, "mediaType": f"{_OCI}.manifest.v1+json", **parts}).encode()
    digest = blob(manifest, "manifest.v1+json", "_manifests/revisions")["digest"]
    write(f"repositories/{repository}/_manifests/tags/{tag}/current/link", digest.encode())
