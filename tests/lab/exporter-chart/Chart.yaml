apiVersion: v2
name: dcgm-exporter
description: An exporter as someone would install it by hand.
version: 3.4.0
