cpu: 500m
minReplicas: 3
workloads: true
