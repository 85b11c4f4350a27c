"""What a pod saw on a host that has no SSH."""

from dataclasses import replace

import pytest

from plugins.module_utils._plan import fit, look
from plugins.module_utils._plan.machine import faults
from plugins.module_utils._values.tree import nest
from tests.unit.builders import machine, site

WORKS = "code 0\nsaid 580.126.20\ngpu 00000000:10:00.0, Disabled\nmodule loaded\n"
ABSENT = "code 127\nsaid chroot: failed to run command 'nvidia-smi': No such file or directory\n"


@pytest.mark.parametrize(
    ("text", "serves", "has_driver", "codes"),
    [
        (ABSENT, False, False, []),
        (WORKS, False, True, []),
        (
            "code 18\nsaid Failed to initialize NVML: Driver/library version mismatch\n",
            False,
            True,
            ["driver-library-mismatch"],
        ),
        ("code 124\nsaid \nmodule loaded\n", False, True, ["driver-broken"]),
        (f"{ABSENT}module loaded\n", False, True, ["driver-broken"]),
        (f"{ABSENT}module loaded\noperator was here\n", False, False, []),
        (f"{ABSENT}module loaded\n", True, True, ["driver-not-on-path"]),
        (f"{ABSENT}vfio 0000:10:00.0\n", False, False, ["driver-takes-vfio-gpus"]),
        (WORKS.replace("Disabled", "Enabled"), False, True, ["mig-made-by-hand"]),
        (f"{ABSENT}config #\nconfig version = 2\n", False, False, ["runtime-dropin-too-new"]),
        (f"{ABSENT}config #\nconfig version = 3\n", False, False, []),
    ],
)
def test_what_the_operator_would_harm(text, serves, has_driver, codes):
    seen = look.read(replace(machine(driver="host" if serves else "none"), seen=False), text)
    found = [*faults(seen), *fit.misfits(seen, site(), nest("cdi.enabled", True))]
    assert (seen.has_driver, [finding.code for finding in found]) == (has_driver, codes)
