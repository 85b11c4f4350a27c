"""Debian's Chromium, run inside the folder that it is unpacked in."""

import contextlib

from playwright.sync_api import sync_playwright

from .paths import BROWSER, RUN

_SCRIPT = f"""#!/bin/sh
exec unshare --mount sh -c '
  for folder in proc dev run; do mount --rbind /$folder "$0/$folder"; done
  exec chroot "$0" /usr/lib/chromium/chromium-headless-shell "$@"' "{BROWSER}" "$@"
"""


@contextlib.contextmanager
def launch():
    for folder in ("proc", "dev", "run"):
        (BROWSER / folder).mkdir(exist_ok=True)
    program = RUN / "chromium"
    program.write_text(_SCRIPT)
    program.chmod(0o755)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
