"""The controller's half of a cluster module."""

from __future__ import annotations

import contextlib
import gc

from ._role_action import RoleAction

with contextlib.suppress(ImportError):  # Imported before Ansible forks, it is paid for once in a run.
    import kubernetes  # noqa: F401

# Ansible forks for each task and host. A garbage collection in such a worker would copy all that is loaded by now.
gc.freeze()


class ClusterAction(RoleAction):
    pass
