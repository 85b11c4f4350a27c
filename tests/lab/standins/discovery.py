"""The labels of GPU feature discovery, for a real node on which its pod runs."""

import re

from ..node import Node


def labels(name, plugin_config, mig_strategy):
    node = Node(name)
    version = node.path("var/lib/lab/module/nvidia/version")
    if not version.exists():
        return {}
    cards = [file.read_text() for file in node.path("var/lib/lab/pci").glob("*/card")]
    product, count = re.search("NAME='(.*)'", cards[0])[1].replace(" ", "-"), len(cards)
    slices = sum(card.count("MIG-") for card in cards)
    if slices and mig_strategy == "single":
        product, count = f"{product}-MIG-1g.10gb", slices
    replicas = re.search(r"replicas\W+(\d+)", plugin_config)
    return {
        "nvidia.com/gpu.product": product + "-SHARED" * bool(replicas and "renameByDefault" not in plugin_config),
        "nvidia.com/gpu.count": str(count),
        "nvidia.com/gpu.replicas": replicas[1] if replicas else "1",
        "nvidia.com/cuda.driver-version.full": version.read_text().strip(),
    }
