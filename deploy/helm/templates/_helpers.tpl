{{- define "whyscale.name" -}}
{{- ternary .Release.Name (printf "%s-whyscale" .Release.Name) (contains "whyscale" .Release.Name) | trunc 55 | trimSuffix "-" -}}
{{- end -}}

{{/* For objects outside the release's namespace, where two releases of one name would meet. */}}
{{- define "whyscale.globalName" -}}
{{ include "whyscale.name" . }}.{{ .Release.Namespace }}
{{- end -}}

{{- define "whyscale.selector" -}}
app.kubernetes.io/name: whyscale
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "whyscale.labels" -}}
{{ include "whyscale.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "whyscale.metadata" -}}
name: {{ include "whyscale.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "whyscale.labels" . | nindent 2 }}
{{- end -}}

{{- define "whyscale.config" -}}
{{- $config := deepCopy .Values.config -}}
{{- with .Values.clusterName -}}
{{- $own := dict "name" (toString .) "in_cluster" true "metrics" $.Values.autoscaler.readMetrics -}}
{{- $_ := set $config "clusters" (prepend ($config.clusters | default list) $own) -}}
{{- end -}}
{{ toYaml $config }}
{{- end -}}

{{/* What the containers of a pod share. Takes the root context and `collects`. */}}
{{- define "whyscale.container" -}}
{{- $collects := .collects -}}
{{- with .root -}}
{{- $service := printf "%s.%s" (include "whyscale.name" .) .Release.Namespace -}}
{{- $repository := required "Set image.repository to where you pushed the image." .Values.image.repository -}}
image: "{{ $repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- with .Values.existingSecret }}
envFrom:
  - secretRef: {name: {{ quote . }}}
{{- end }}
env:
  - name: POD_IP
    valueFrom: {fieldRef: {fieldPath: status.podIP}}
  {{- $hosts := list "$(POD_IP)" (include "whyscale.name" .) $service (print $service ".svc") (print $service ".svc.cluster.local") }}
  {{- $env := dict "WHYSCALE_LOGIN" "true" "WHYSCALE_BASE_URL" .Values.baseUrl "WHYSCALE_CONFIG" "/etc/whyscale/config/whyscale.yaml" }}
  {{- if and $collects .Values.kubeconfigSecret }}
  {{- $_ := set $env "KUBECONFIG" "/etc/whyscale/kube/kubeconfig" }}
  {{- end }}
  {{- $env = mergeOverwrite $env .Values.env }}
  {{- $_ := set $env "WHYSCALE_ALLOWED_HOSTS" (append $hosts $env.WHYSCALE_ALLOWED_HOSTS | compact | join ",") }}
  {{- range $name, $value := $env }}
  - {name: {{ quote $name }}, value: {{ quote $value }}}
  {{- end }}
  {{- if eq .Values.mode "fleet" }}
  {{- /* Named one by one, so that a missing key stops the pod, where Whyscale would fall back on SQLite. */}}
  {{- $secret := required "A fleet needs existingSecret. See values.yaml." .Values.existingSecret }}
  {{- range list "WHYSCALE_SECRET_KEY" "WHYSCALE_DATABASE_URL" "WHYSCALE_BROKER_URL" }}
  - name: {{ . }}
    valueFrom: {secretKeyRef: {name: {{ quote $secret }}, key: {{ . }}}}
  {{- end }}
  {{- end }}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  - {name: config, mountPath: /etc/whyscale/config, readOnly: true}
  {{- if and $collects .Values.kubeconfigSecret }}
  - {name: kubeconfig, mountPath: /etc/whyscale/kube, readOnly: true}
  {{- end }}
  {{- if eq .Values.mode "single" }}
  - {name: data, mountPath: /data}
  {{- end }}
{{- end -}}
{{- end -}}
