# Optional, on top of rbac.yaml: lets Whyscale read the metrics of Cluster Autoscaler and Karpenter.
# pods/proxy opens every port of every pod in this namespace to GET requests.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: whyscale-metrics
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [pods/proxy]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: whyscale-metrics
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: whyscale-metrics
subjects:
  - kind: ServiceAccount
    name: whyscale
    namespace: whyscale
