"""Run ansible-playbook as a user would, and keep what it printed and what each task returned."""

import dataclasses
import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from .paths import INVENTORY, PROJECT


@dataclasses.dataclass
class Run:
    code: int
    stdout: str
    stderr: str
    records: list
    seconds: float

    def __repr__(self):
        return self.output

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def changed(self):
        return sum(map(int, re.findall(r" changed=(\d+)", self.stdout)))

    @property
    def failed_hosts(self):
        return re.findall(r"^(\S+) +: ok=.* failed=[1-9]", self.stdout, re.MULTILINE)

    def result(self, action, host=None):
        """The last result of this module."""
        matching = [item for item in self.records if item["action"] == action and host in (None, item["host"])]
        return matching[-1]["result"]

    @property
    def verdicts(self):
        """Each host's status; or, if it failed, the code of its cause."""
        last = {item["host"]: item["result"] for item in self.records if item["action"] == "gpu_verdict"}
        return {
            host: result["findings"][0]["code"] if result["status"] == "failed" else result["status"]
            for host, result in last.items()
        }


def command(name="site.yml", *flags, **variables):
    return [
        "ansible-playbook",
        "-i",
        str(INVENTORY),
        str(name),
        *map(str, flags),
        "-e",
        json.dumps(variables, default=str),
    ]


def playbook(name="site.yml", *flags, env=None, cwd=PROJECT, **variables):
    with tempfile.NamedTemporaryFile("r") as record:
        recording = {"LAB_RECORD": record.name, "ANSIBLE_CALLBACK_PLUGINS": str(PROJECT / "tests/callback_plugins")}
        environment = {key: str(value) for key, value in {**os.environ, **recording, **(env or {})}.items() if value}
        started = time.monotonic()
        done = subprocess.run(
            command(name, *flags, **variables),
            env=environment,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
            timeout=400,
        )
        return Run(done.returncode, done.stdout, done.stderr, list(map(json.loads, record)), time.monotonic() - started)


def play(fields, *flags, **options):
    """Run one play, given as the keys of its YAML."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "play.yml")
        file.write_text(json.dumps([{"hosts": "gpu_nodes", "gather_facts": False, **fields}], default=str))
        return playbook(file, *flags, **options)


def module(name, *flags, on="localhost", keywords=None, **arguments):
    """Run one of the collection's modules, and return its result."""
    task = {f"gpuops.bringup.{name}": arguments, "become": on != "localhost", **(keywords or {})}
    run = play({"hosts": on, "tasks": [task]}, *flags)
    assert run.records, run
    assert "Traceback" not in run.output, run
    return {**run.result(name), "failed": bool(run.code)}
