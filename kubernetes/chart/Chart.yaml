apiVersion: v2
name: postern
description: One guarded way out for each agent pod
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">= 1.30.0-0"
