"""A second cluster of simulated nodes: the same programs in another network namespace, with a CA of its own."""

import contextlib
import os
import shutil
import sys

from . import fleet, network, processes
from .node import Node
from .paths import RUN, SECOND_CONTROL_PLANE

FOLDER = RUN / "second"
KUBECONFIG, INVENTORY = FOLDER / "kubeconfig", FOLDER / "hosts.yml"


@contextlib.contextmanager
def running(*names):
    """Beside a first cluster, whose proxy and chart repository it shares."""
    command = [*network.attach("second", SECOND_CONTROL_PLANE), sys.executable, "-m", __name__]
    environment = {**os.environ, "LAB_SECOND": "1"}
    try:
        processes.run(*command, *names, env=environment)
        yield
    finally:
        processes.run(*command, env=environment)
        shutil.rmtree(FOLDER)


if __name__ == "__main__":
    if sys.argv[1:]:
        fleet.launch([Node(name) for name in sys.argv[1:]])
    else:
        processes.stop_all()
