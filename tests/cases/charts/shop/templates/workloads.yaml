{{- define "shop.pod" -}}
metadata:
  labels:
    app: {{ .name }}
    app: {{ .name }}
spec:
  nodeSelector:
  containers:
    - name: main
      image: example.com/{{ .name }}:1
      resources:
        requests:
          cpu: {{ .cpu }}
{{- end }}
{{- if .Values.workloads }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-api
spec:
  template: {{- include "shop.pod" (dict "name" "api" "cpu" .Values.cpu) | nindent 4 }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ .Release.Name }}-api
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ .Release.Name }}-api}
  minReplicas: {{ .Values.minReplicas }}
  maxReplicas: 100
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}-db
  namespace: {{ .Release.Namespace }}
spec:
  replicas: 2
  template: {{- include "shop.pod" (dict "name" "db" "cpu" 0.5) | nindent 4 }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 8Gi}}}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ .Release.Name }}-report
spec:
  schedule: "0 3 * * *"
  jobTemplate:
    spec:
      template: {{- include "shop.pod" (dict "name" "report" "cpu" "100m") | nindent 8 }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-test
  annotations: {helm.sh/hook: test}
spec:
  containers:
    - {name: test, image: example.com/test:1, resources: {requests: {cpu: 900}}}
{{- end }}
