apiVersion: v2
name: whyscale
description: Explains what Cluster Autoscaler and Karpenter decided, why, and what to change
type: application
version: 0.3.0
appVersion: 0.3.0
