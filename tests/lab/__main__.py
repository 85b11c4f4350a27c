"""The lab's command line.

python -m tests.lab run COMMAND...    fetch what is missing, and run a command in a new sandbox
python -m tests.lab up NODES          in a sandbox: start a cluster; NODES is a YAML list of `Node` fields
python -m tests.lab fleet COUNT       in a sandbox: start a cluster of simulated nodes with 8 GPUs each
python -m tests.lab down              in a sandbox: stop it
python -m tests.lab mirror FROM TO    in a sandbox: copy an image to the mirror
"""

import shutil
import sys

import yaml

from . import cluster, fleet, registries, sandbox
from .fetch import fetch, fetch_browser, fetch_cluster_host, fetch_collection
from .node import Node
from .paths import POSIX


def main(verb="", *words):
    if verb == "run" and words:
        if missing := [name for name in ("apt-get", "unshare", "nsenter", "setpriv") if not shutil.which(name)]:
            sys.exit(f"The lab needs Debian or Ubuntu with util-linux. Not found: {', '.join(missing)}.")
        fetch()
        if words[0] == "pytest":
            fetch_browser()
            fetch_collection(POSIX, "ansible/posix")
        if words[0] == "molecule":
            fetch_cluster_host()
        sys.exit(sandbox.enter(words))
    if verb not in ("up", "fleet", "down", "mirror"):
        sys.exit(__doc__)
    if not sandbox.inside():
        sys.exit("This works only inside the lab's sandbox. `make lab` opens a shell there.")
    if verb == "up":
        cluster.up(*(Node(**fields) for fields in yaml.safe_load(" ".join(words))))
    elif verb == "fleet":
        cluster.up_simulated(*fleet.nodes(int(words[0])))
    elif verb == "mirror":
        registries.copy(*words)
    else:
        cluster.down()


main(*sys.argv[1:])
