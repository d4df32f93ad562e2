{{- if .Values.serviceMonitor.tokenSecret }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "whyscale.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "whyscale.selector" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      # A metric's `cluster` is the one that is watched, not the one that Whyscale runs in.
      honorLabels: true
      authorization:
        credentials: {name: {{ quote .Values.serviceMonitor.tokenSecret }}, key: token}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "whyscale.metadata" . | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  groups:
    - name: whyscale
      rules:
        - alert: WhyscaleCollectionStale
          expr: time() - max by (cluster) (whyscale_last_collection_timestamp_seconds) > {{ int .Values.prometheusRule.staleAfterSeconds }}
          for: 2m
          labels: {severity: warning}
          annotations:
            summary: Whyscale has no fresh data from {{ "{{ $labels.cluster }}" }}, and cannot alert on it.
            description: Run `whyscale doctor` where it collects.
        - alert: WhyscaleDown
          expr: absent(whyscale_last_collection_timestamp_seconds)
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Whyscale reports no collection at all.
            description: It is down, watches no cluster, or cannot be scraped. Check its pods in {{ .Release.Namespace }} and the scrape's token.
{{- end }}
