apiVersion: v1
kind: Service
metadata:
  {{- include "whyscale.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "whyscale.selector" . | nindent 4 }}
    app.kubernetes.io/component: web
  ports:
    - {name: http, port: 8000, targetPort: http}
{{- if .Values.ingress.enabled }}
{{- $host := (urlParse .Values.baseUrl).hostname }}
{{- if has $host (list "" "localhost") }}
{{- fail "An ingress needs baseUrl, such as https://whyscale.example.com." }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "whyscale.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - {hosts: [{{ quote $host }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "whyscale.name" . }}, port: {name: http}}
{{- end }}
