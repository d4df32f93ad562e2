{{- /* A test keeps these rules equal to deploy/rbac.yaml and deploy/rbac-metrics.yaml. */ -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "whyscale.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
{{- $karpenter := .Values.karpenter | default dict }}
{{- $karpenterNamespace := $karpenter.namespace | default .Values.autoscaler.namespace }}
{{- /* The empty name stands for the whole cluster. */}}
{{- range $namespace := list "" .Values.autoscaler.namespace $karpenterNamespace | uniq }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- with $ }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ include "whyscale.globalName" . }}
  {{- if eq $kind "Role" }}
  namespace: {{ quote $namespace }}
  {{- end }}
  labels:
    {{- include "whyscale.labels" . | nindent 4 }}
rules:
  {{- if eq $kind "ClusterRole" }}
  - apiGroups: [""]
    resources: [events, namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [keda.sh]
    resources: [scaledobjects]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments, machinepools, machines, machinesets]
    verbs: [list, watch]
  - apiGroups: [machine.openshift.io]
    resources: [machines, machinesets]
    verbs: [list, watch]
  - apiGroups: [autoscaling.openshift.io]
    resources: [machineautoscalers]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, storageclasses]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceclaimtemplates, resourceslices]
    verbs: [list, watch]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests]
    verbs: [list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims, nodepools]
    verbs: [list, watch]
  - apiGroups: [karpenter.k8s.aws]
    resources: [ec2nodeclasses]
    verbs: [list, watch]
  - apiGroups: [karpenter.azure.com]
    resources: [aksnodeclasses]
    verbs: [list, watch]
  - apiGroups: [eks.amazonaws.com]
    resources: [nodeclasses]
    verbs: [list, watch]
  {{- else }}
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-priority-expander, {{ quote .Values.autoscaler.statusConfigMap }}]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ quote .Values.autoscaler.lease }}, {{ $karpenter.lease | default "karpenter-leader-election" | quote }}]
    verbs: [get]
  {{- if .Values.autoscaler.readMetrics }}
  - apiGroups: [""]
    resources: [pods/proxy]
    verbs: [get]
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ include "whyscale.globalName" . }}
  {{- if eq $kind "Role" }}
  namespace: {{ quote $namespace }}
  {{- end }}
  labels:
    {{- include "whyscale.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "whyscale.globalName" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "whyscale.name" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
{{- end }}
