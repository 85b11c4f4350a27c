"""Check the built archive as Galaxy, the docs site and ansible-builder would: `make archive`."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.lab import project
from tests.lab.paths import PROJECT

SHIPPED = {"FILES.json", "MANIFEST.json", "LICENSE", "requirements.txt"}
SHIPPED |= {"docs", "examples", "meta", "playbooks", "plugins", "roles"}


def run(folder, venv, *command):
    environment = {
        **os.environ,
        "PATH": f"{venv}/bin:{os.environ['PATH']}",
        "PYTHONWARNINGS": "ignore:DSA is deprecated",
        "ANSIBLE_HOME": str(folder / ".ansible"),
        "ANSIBLE_COLLECTIONS_PATH": str(folder / "collections"),
    }
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, cwd=folder, env=environment, text=True, check=False, **streams)
    assert not done.returncode, done.stdout
    return done.stdout


def check_contents(archive):
    with tarfile.open(archive) as tar:
        top = {name.partition("/")[0] for name in tar.getnames()}
    assert {name for name in top if not name.endswith(".md")} == SHIPPED, top


def check_import(folder, archive, importer):
    said = run(folder, importer, "python", "-m", "galaxy_importer.main", archive)
    assert "Importer processing completed successfully" in said, said
    complaints = re.findall("^(?:ERROR|WARNING).*", said, re.MULTILINE)
    assert not complaints, complaints


def check_docs(folder):
    installed = folder / "collections/ansible_collections/gpuops/bringup"
    run(folder, sys.prefix, "antsibull-docs", "lint-collection-docs", "--plugin-docs", installed)


def check_execution_environment(folder, archive):
    """The image itself is not built: that takes a container engine and public registries."""
    example = shutil.copytree(PROJECT / "examples", folder / "examples") / "execution-environment"
    run(folder, sys.prefix, "ansible-builder", "create", "--file", example / "execution-environment.yml")
    assert "/usr/local/bin/" in next(folder.glob("context/*file")).read_text()
    build = folder / "context/_build"
    run(build, sys.prefix, "ansible-galaxy", "collection", "install", "--offline", "-r", "requirements.yml")
    assert (build / "collection" / archive.name).exists()
    assert "kubernetes>=" in run(folder, sys.prefix, "ansible-builder", "introspect", folder / "collections")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        built = project.install(Path(name))
        check_contents(built)
        check_execution_environment(built.parent, built)
        check_docs(built.parent)
        check_import(built.parent, built, Path(sys.argv[1]).absolute())
    print(f"{built.name} passes.")
