apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "whyscale.metadata" . | nindent 2 }}
data:
  whyscale.yaml: |
    {{- include "whyscale.config" . | nindent 4 }}
{{- if and (eq .Values.mode "single") .Values.persistence.enabled }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "whyscale.metadata" . | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote .Values.persistence.size }}}
{{- end }}
