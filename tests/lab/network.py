"""Network namespaces on the lab's bridge. None has a default route."""

from pathlib import Path

from .processes import run

NAMESPACES = Path("/run/netns")


def attach(name, address):
    """Make a namespace with this address, and return the words that run a command in it."""
    run("ip", "netns", "add", name)
    mac = f"02:00:00:00:00:{int(address.rpartition('.')[2]):02x}"  # Fixed, so ARP entries survive a restart.
    run("ip", "link", "add", name, "master", "lab", "up", "type", "veth",
        "peer", "eth0", "address", mac, "netns", name)  # fmt: skip
    run(
        *inside(name),
        "ip",
        "-batch",
        "-",
        input=f"link set lo up\naddress add {address}/24 dev eth0\nlink set eth0 up\n",
    )
    return inside(name)


def inside(name):
    return ["nsenter", f"--net={NAMESPACES / name}"]


def route_to(pods, node_address):
    """Let the proxies, and what runs beside the control plane, answer a node's pods."""
    for place in (inside("outside"), []):
        run(*place, "ip", "route", "replace", pods, "via", node_address)


def detach_all():
    for namespace in NAMESPACES.glob("*"):
        run("ip", "link", "delete", namespace.name)
        run("ip", "netns", "delete", namespace.name)
