"""The script around vectoradd, and what it printed."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .._health import counters

PASS = "Test PASSED"
_GPU = re.compile(r"^GPU \d+: (.*) \(UUID: (GPU-[\w-]+)\)", re.MULTILINE)
_SLICE = re.compile(r"^ +MIG .*\(UUID: (MIG-[^)]+)\)", re.MULTILINE)
_QUERY = re.compile(r"^(\d{3,}(?:\.\d+)+)(?:, (.*))?$", re.MULTILINE)
_COUNTER = re.compile(r"^<([\w/]+)>(.*)$", re.MULTILINE)
_NO_REPORT = "nvidia-smi -q -x ended with"

# Runs the program in "$@". The termination message brings the output along with the pod's status, which saves a request
# for each container. A pod's messages share 12 KiB, so only counters that are not quiet are printed, and of a pass
# only its last word. That comes last, to show that nothing was cut. It needs no tool but the shell.
SCRIPT = f"""seen=`nvidia-smi -L 2>&1`; out=`"$@" 2>&1`; code=$?
health() {{
nvidia-smi --query-gpu=driver_version,{counters.ECC_TOTAL} --format=csv,noheader 2>/dev/null
xml=`nvidia-smi -q -x 2>&1` || echo "{_NO_REPORT} $?"
set -f; IFS='<'; part=
for item in $xml; do case $part$item in
volatile\\>*) part=volatile/;; volatile//volatile\\>*) part=;; /*) ;;
{"|".join(f"*'>{value}'" for value in counters.QUIET)}) ;;
{"|".join(f"{element}'>'*" for element in counters.ELEMENTS)}) echo "<$part$item";;
esac; done
}}
seen="$seen
`health`"
echo "$seen"; echo "$out"
case $code$out in 0*'{PASS}'*) out='{PASS}';; esac
{{ echo "$seen"; echo "$out"; }} >/dev/termination-log; exit $code"""


@dataclass(frozen=True)
class Output:
    """`gpus` has each GPU's model by its UUID. `devices` are those GPUs, or their MIG slices.

    `all_read` is false if nvidia-smi did not give all of the `counters`.
    """

    gpus: dict[str, str]
    devices: list[str]
    driver: str | None
    counters: counters.Counters
    all_read: bool


def parse(text: str) -> Output:
    gpus = {uuid: model for model, uuid in _GPU.findall(text)}
    driver, ecc_errors = next(iter(_QUERY.findall(text)), (None, ""))
    found = counters.collect([*_COUNTER.findall(text), (counters.ECC_TOTAL, ecc_errors)])
    return Output(gpus, _SLICE.findall(text) or list(gpus), driver, found, bool(driver) and _NO_REPORT not in text)
