apiVersion: v2
name: tranche
description: Enforced shares of NVIDIA GPUs for pods, and metrics of who used what
type: application
version: 0.2.0
appVersion: 0.2.0
