"""Write each task's result and duration to the file named by LAB_RECORD, a JSON object to a line."""

import json
import os
import time

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "record"
    CALLBACK_NEEDS_ENABLED = False

    def v2_playbook_on_task_start(self, task, is_conditional):
        self._started = time.monotonic()

    def v2_runner_on_ok(self, result, ignore_errors=False):
        entry = {
            "host": result.host.name,
            "task": result.task.name,
            "action": result.task.action.rpartition(".")[2],
            "seconds": time.monotonic() - self._started,
            "result": dict(result.result),
        }
        with open(os.environ["LAB_RECORD"], "a") as file:
            file.write(json.dumps(entry, default=str) + "\n")

    v2_runner_on_failed = v2_runner_on_ok
