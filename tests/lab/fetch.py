"""Download the lab's programs from conda-forge and Debian into the cache. Installs nothing."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from .paths import BROWSER, CACHE, CLUSTER_HOST, DEBIAN, KUBERNETES, NEW_PYTHON, PROMETHEUS, WRAPPERS

CONDA = {
    KUBERNETES: [
        "kubernetes-server=1.34",
        "kubernetes-node=1.34",
        "kubernetes-client=1.34",
        "etcd",
        "cni-plugins",
    ],
    CACHE / "helm3": ["kubernetes-helm=3.19"],
    CACHE / "helm4": ["kubernetes-helm=4.2"],
    CACHE / "python38": ["python=3.8"],
}
PACKAGES = [
    *("base-files", "bash", "coreutils", "dash", "grep", "libc-bin", "mount", "sed", "util-linux"),
    *("busybox-static", "containerd", "iproute2", "openssh-server", "runc", "sudo", "systemd"),
    *("python3", "python3-grpcio", "python3-tomlkit", "python3-yaml", "tinyproxy-bin"),
    *("curl", "docker.io", "docker-registry", "squid-openssl", "tcc"),
]
USED_OUTSIDE_NODES = ["containerd", "docker-registry", "ip", "ssh", "ssh-keygen", "tcc", "tinyproxy"]


def fetch():
    for prefix, specs in CONDA.items():
        _once(prefix, specs, _conda)
    _once(DEBIAN, PACKAGES, _debian)
    _once(PROMETHEUS, ["prometheus"], _debian)
    _wrappers()


def fetch_browser():
    _once(BROWSER, ["chromium-headless-shell", "fonts-dejavu-core"], _debian)


def fetch_cluster_host():
    """What gpu_cluster_host needs."""
    packages = ["python-kubernetes=33", "jmespath", "jsonschema", "pyyaml"]
    _once(CLUSTER_HOST, ["python=3.11", *packages, "kubernetes-helm=3.19"], _conda)


def fetch_new_python():
    """Every ansible-core from 2.19 to 2.22 runs on it."""
    _once(NEW_PYTHON, ["python=3.13"], _conda)


def fetch_collection(folder, path):
    """PyPI has collections only inside the package `ansible`."""

    def download(folder, names):
        with tempfile.TemporaryDirectory(dir=CACHE) as wheels:
            pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-cache-dir", "--no-deps", "--dest", wheels]
            subprocess.run([*pip, *names], check=True)
            with zipfile.ZipFile(next(Path(wheels).glob("*.whl"))) as wheel:
                wanted = [name for name in wheel.namelist() if name.startswith(f"ansible_collections/{path}/")]
                wheel.extractall(folder, wanted)

    _once(folder, ["ansible==12.3.0"], download)


def _once(folder, names, download):
    stamp = folder / ".complete"
    if stamp.exists() and stamp.read_text() == repr(names):
        return
    print(f"lab: fetching {', '.join(names)}", flush=True)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    download(folder, names)
    stamp.write_text(repr(names))


def _conda(prefix, specs):
    import rattler

    async def install():
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=CACHE / "conda"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=CACHE / "conda", show_progress=False)

    asyncio.run(install())


def _debian(root, packages):
    """Unpack packages and all that they need, using this machine's apt sources and none of its state."""
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        apt = Path(name)
        for folder in ("lists/partial", "archives/partial"):
            (apt / folder).mkdir(parents=True)
        (apt / "status").touch()
        # Read as APT_CONFIG would be, but last: it also drops hooks that act on the machine.
        (apt / "apt.conf").write_text(
            f'Dir::State "{apt}"; Dir::State::status "{apt}/status"; Dir::Cache "{apt}";\n'
            'APT::Sandbox::User "root"; APT::Install-Recommends "false";\n'
            "#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n"
            "#clear APT::Update::Pre-Invoke;\n"
        )
        command = ["apt-get", "-qq", "-c", apt / "apt.conf"]
        subprocess.run([*command, "update"], check=True)
        subprocess.run([*command, "install", "--download-only", *packages], check=True)
        for folder in ("bin", "sbin", "lib", "lib64"):
            (root / "usr" / folder).mkdir(parents=True)
            (root / folder).symlink_to(f"usr/{folder}")
        for package in sorted(apt.glob("archives/*.deb")):
            files = subprocess.check_output(["dpkg-deb", "--fsys-tarfile", package])
            subprocess.run(["tar", "-x", "--keep-directory-symlink", "-C", root], input=files, check=True)
    for wanted in (*root.glob("usr/lib/systemd/system/*.wants"), *root.glob("usr/lib/systemd/*-generators")):
        shutil.rmtree(wanted)
    if "python3" in packages:
        inside = ["unshare", *(["--map-root-user"] if os.geteuid() else []), f"--root={root}"]
        subprocess.run([*inside, "python3", "-m", "compileall", "-qq", "/usr/lib"], check=False)


def _wrappers():
    """Let the controller run some of Debian's programs from where they are unpacked."""
    loader = next(DEBIAN.glob("usr/lib/*-linux-gnu/ld-linux-*"))
    WRAPPERS.mkdir(exist_ok=True)
    for name in USED_OUTSIDE_NODES:
        wrapper = WRAPPERS / name
        program = DEBIAN / "usr/bin" / name
        text = f'#!/bin/sh\nexec "{loader}" --library-path "{loader.parent}" "{program}" "$@"\n'
        if not wrapper.exists() or wrapper.read_text() != text:  # Another lab may be running it.
            wrapper.write_text(text)
            wrapper.chmod(0o755)
