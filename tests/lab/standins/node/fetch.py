"""Fetch a package as apt would: through the proxy in the environment, trusting the lab's CA and those on stdin."""

import ssl
import sys
import urllib.request

context = ssl.create_default_context(cafile="/etc/kubernetes/ca.crt", cadata=sys.stdin.read() or None)
try:
    urllib.request.urlopen(sys.argv[1], timeout=5, context=context).read()
except OSError as error:
    reasons = {
        "CERTIFICATE": "Certificate verification failed: The certificate is NOT trusted.",
        "407": "407  Proxy Authentication Required",
        "resolution": "Temporary failure resolving 'packages.example.com'",
    }
    reason = next((text for word, text in reasons.items() if word in str(error)), f"Could not connect to it: {error}")
    sys.exit(f"W: Failed to fetch {sys.argv[1]}  {reason}")
