"""Write the faults that a plan found on hosts onto their Nodes."""

from __future__ import annotations

from typing import Any

from .._cluster.api import Api, each
from .._cluster.resources import NODES
from .._entry import Call
from .._findings import result


def run(call: Call) -> dict[str, Any]:
    notes, api = call.params["to_remember"], Api(call.params)

    def write(node: str) -> None:
        api.patch(NODES, {"metadata": {"name": node}}, {"metadata": {"annotations": notes[node]}})

    each(write, () if call.check_mode else notes)
    return result([], changed=bool(notes), diff=[{"prepared": f"{node}: its fault is noted\n"} for node in notes])
