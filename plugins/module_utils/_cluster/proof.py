"""Our record on a Node: whether its GPUs have ever been proved, and with which driver."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from typing import Sequence

from .objects import Obj, annotations_of

NOTE = "gpuops.bringup/proof"
PASSED, SERVED, UNPROVED = "passed", "served", "unproved"
_FORMAT = 1


@dataclass(frozen=True)
class Proof:
    """With `SERVED`, other pods ran on its GPUs when we first came. `uuids` has the first digits of those seen.

    `test` is the fingerprint of the user's own test, if that has passed too.
    """

    state: str = UNPROVED
    driver: str | None = None
    gpus: int | None = None
    uuids: Sequence[str] = ()
    test: str | None = None

    def is_about(self, now: Proof) -> bool:
        """Is nothing known to have changed?"""
        figures = ((self.driver, now.driver), (self.gpus, now.gpus))
        known = {*self.uuids, *now.uuids}
        return all(None in pair or pair[0] == pair[1] for pair in figures) and len(known) <= (self.gpus or len(known))

    def as_patch(self) -> Obj:
        return {"metadata": {"annotations": {NOTE: json.dumps({"format": _FORMAT, **asdict(self)})}}}


def read(node: Obj) -> Proof | None:
    """A record that cannot be read proves nothing."""
    if NOTE not in annotations_of(node):
        return None
    try:
        fields = json.loads(annotations_of(node)[NOTE])
        state, gpus = fields["state"] if fields["state"] in (PASSED, SERVED) else UNPROVED, fields["gpus"]
        return Proof(state, fields["driver"], gpus and int(gpus), tuple(map(str, fields["uuids"])), fields.get("test"))
    except (ValueError, KeyError, TypeError):
        return Proof()
