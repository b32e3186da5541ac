apiVersion: v2
name: clawherd
description: One OpenClaw gateway with its own Docker engine, and clawherd to keep its sandboxes as the values say
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0" # native sidecars
keywords: [openclaw, sandbox]
