{{- if not (has .Values.mode (list "single" "fleet")) }}
{{- fail "mode must be single or fleet." }}
{{- end }}
{{- $single := eq .Values.mode "single" }}
{{- $name := include "whyscale.name" . }}
{{- range $part := ternary (list "web") (list "web" "worker" "beat") $single }}
{{- $collects := or $single (eq $part "worker") }}
{{- $container := include "whyscale.container" (dict "root" $ "collects" $collects) }}
{{- $resources := get $.Values.resources (ternary "single" $part $single) | toJson }}
{{- with $ }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-{{ $part }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "whyscale.labels" . | nindent 4 }}
spec:
  replicas: {{ if or $single (eq $part "beat") }}1{{ else }}{{ get .Values.replicas $part | int }}{{ end }}
  # A new version migrates the database as it starts, so the old one must not run beside it.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "whyscale.selector" . | nindent 6 }}
      app.kubernetes.io/component: {{ $part }}
  template:
    metadata:
      labels:
        {{- include "whyscale.labels" . | nindent 8 }}
        app.kubernetes.io/component: {{ $part }}
      annotations:
        {{- /* Without safe-to-evict, the emptyDir would keep the autoscaler from ever removing this node. */}}
        {{- $evictable := or (not $single) .Values.persistence.enabled | toString }}
        {{- $annotations := dict "cluster-autoscaler.kubernetes.io/safe-to-evict" $evictable }}
        {{- $_ := set $annotations "checksum/config" (include "whyscale.config" . | sha256sum) }}
        {{- mergeOverwrite $annotations .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- if $collects }}
      serviceAccountName: {{ $name }}
      {{- else }}
      automountServiceAccountToken: false
      {{- end }}
      # A Service named whyscale would add WHYSCALE_* variables.
      enableServiceLinks: false
      priorityClassName: {{ .Values.priorityClassName | quote }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      {{- if not $single }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "whyscale.selector" . | nindent 14 }}
              app.kubernetes.io/component: {{ $part }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        {{- /* The image names its user. OpenShift assigns a user and an fsGroup, and refuses any other. */}}
        {{- $openShift := .Capabilities.APIVersions.Has "security.openshift.io/v1" }}
        {{- if and $single .Values.persistence.enabled .Values.persistence.fsGroup (not $openShift) }}
        fsGroup: {{ int64 .Values.persistence.fsGroup }}
        {{- end }}
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      {{- if eq $part "worker" }}
      # The others migrate as they start. All take turns under one lock.
      initContainers:
        - name: migrate
          args: [migrate]
          resources: {{ $resources }}
          {{- $container | nindent 10 }}
      {{- end }}
      containers:
        - name: {{ $part }}
          resources: {{ $resources }}
          {{- $container | nindent 10 }}
          {{- if ne $part "web" }}
          args: [{{ $part }}, --probe-dir, /tmp/probe]
          startupProbe:
            exec: {command: [whyscale, probe, /tmp/probe]}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 60
          livenessProbe:
            exec: {command: [whyscale, probe, /tmp/probe]}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 2
          {{- else }}
          args: [serve, --host, 0.0.0.0, --port, "8000"]
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: config, configMap: {name: {{ $name }}}}
        {{- if and $collects .Values.kubeconfigSecret }}
        - {name: kubeconfig, secret: {secretName: {{ quote .Values.kubeconfigSecret }}}}
        {{- end }}
        {{- if and $single .Values.persistence.enabled }}
        - {name: data, persistentVolumeClaim: {claimName: {{ $name }}}}
        {{- else if $single }}
        - {name: data, emptyDir: {}}
        {{- end }}
{{- end }}
{{- end }}
