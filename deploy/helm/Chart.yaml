apiVersion: v2
name: whyscale
description: Explains what Kubernetes' Cluster Autoscaler decided, why, and what to change
type: application
version: 0.1.0
appVersion: 0.1.0
