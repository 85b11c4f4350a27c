"""The controller's half of a cluster module."""

from __future__ import annotations

import contextlib

from ._local_action import LocalAction

with contextlib.suppress(ImportError):  # Imported before Ansible forks, it is paid for once in a run.
    import kubernetes  # noqa: F401


class ClusterAction(LocalAction):
    pass
