"""Squid, as companies run it: it wants a password, and re-signs all TLS with a CA of its own."""

import shutil

from . import certificates, network, outside
from .paths import CA, DEBIAN, PROXY_ADDRESS, STATE
from .processes import start, until

ADDRESS = f"{PROXY_ADDRESS}:3130"
PROXY_CA = STATE / "proxy-ca.crt"
LOGINS = {"plain": "nvidia", "odd": "p@ss%w$rd"}
_FILES = STATE / "squid"
_CONFIG = f"""
http_port {ADDRESS} ssl-bump tls-cert=/lab/proxy-ca.crt tls-key=/lab/proxy-ca.key
sslcrtd_program /usr/lib/squid/security_file_certgen
sslcrtd_children 1
ssl_bump bump all
tls_outgoing_options cafile=/lab/ca.crt
auth_param basic program /usr/bin/python3 -u /lab/logins.py
acl known proxy_auth REQUIRED
http_access allow known
dns_nameservers 127.0.0.1
visible_hostname squid
cache deny all
cache_effective_user ops
pinger_enable off
pid_filename none
cache_log /dev/null
access_log stdio:/lab/access.log
"""
_HELPER = f"""
import sys, urllib.parse
for line in sys.stdin:
    user, _, password = map(urllib.parse.unquote, line.strip().partition(" "))
    print("OK" if {LOGINS}.get(user) == password else "ERR")
"""
# In a mount namespace of its own, so that its mounts end with it.
_START = f"""
cd {_FILES}
mount -t overlay squid -o lowerdir={DEBIAN},upperdir=upper,workdir=work root
mount --bind files root/lab
mount --rbind /dev root/dev
mount -t tmpfs shm root/dev/shm
exec chroot root /usr/sbin/squid -N -d 1 -f /lab/squid.conf
"""


def launch():
    certificates.make(PROXY_CA, PROXY_ADDRESS)
    for folder in ("root", "work", "files", "upper/lab", "upper/dev", "upper/etc"):
        (_FILES / folder).mkdir(parents=True)
    for file in (CA, PROXY_CA, PROXY_CA.with_suffix(".key")):
        shutil.copy(file, _FILES / "files")
    shutil.copy(outside.HOSTS_FILE, _FILES / "upper/etc/hosts")
    (_FILES / "upper/etc/passwd").write_text("ops:x:1000:1000::/:/bin/sh\n")
    (_FILES / "files/squid.conf").write_text(_CONFIG)
    (_FILES / "files/logins.py").write_text(_HELPER)
    (_FILES / "files").chmod(0o777)
    start("squid", *network.inside("outside"), "unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", _START)
    until("squid", lambda: "Accepting SSL bumped" in (STATE / "squid.log").read_text(), seconds=20)
