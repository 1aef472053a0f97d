{{- if .Values.exporter.enabled }}
{{- $context := dict "part" "exporter" "Values" .Values "Release" .Release "Chart" .Chart }}
{{- $exporter := .Values.exporter }}
apiVersion: v1
kind: Service
metadata:
  {{- include "tranche.metadata" $context | nindent 2 }}
  {{- with $exporter.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  # Each node's exporter has its own figures, so there is nothing to balance.
  clusterIP: None
  selector:
    {{- include "tranche.selector" $context | nindent 4 }}
  ports:
    - {name: metrics, port: {{ int $exporter.port }}, targetPort: metrics}
{{- with $exporter.counters }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tranche.metadata" $context | nindent 2 }}
data:
  counters.csv: {{ toJson . }}
{{- end }}
{{- if $exporter.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "tranche.metadata" $context | nindent 2 }}
    {{- range $name, $value := $exporter.serviceMonitor.labels }}
    {{ quote $name }}: {{ quote $value }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "tranche.selector" $context | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ $exporter.serviceMonitor.interval }}
      honorLabels: true
      # Or the series that have no pod would be put down to the exporter's own.
      relabelings:
        - {action: labeldrop, regex: "namespace|pod|container"}
{{- end }}
{{- end }}
