{{/* Each template takes the chart's context, with "part" set to plugin or exporter. */}}

{{- define "tranche.name" -}}
{{- $release := ternary .Release.Name (print .Release.Name "-tranche") (contains "tranche" .Release.Name) -}}
{{ $release | trunc 54 | trimSuffix "-" }}-{{ .part }}
{{- end }}

{{- define "tranche.selector" -}}
app.kubernetes.io/name: tranche
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: {{ .part }}
{{- end }}

{{- define "tranche.metadata" -}}
name: {{ include "tranche.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "tranche.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* A DaemonSet, up to the fields that its pod shares with the other's. */}}
{{- define "tranche.daemonSet" -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "tranche.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "tranche.selector" . | nindent 6 }}
  # A node's old plugin must have ended before the new one starts.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      labels:
        {{- include "tranche.selector" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- $choices := pick .Values "imagePullSecrets" "runtimeClassName" "nodeSelector" "affinity" "tolerations" }}
      {{- range $field, $value := set $choices "priorityClassName" (get .Values .part).priorityClassName }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
{{- end }}

{{- define "tranche.container" -}}
{{- $own := get .Values .part -}}
name: {{ .part }}
image: {{ required "image is not set; build deploy/Containerfile, push it where the nodes can pull it, and add --set image=NAME:TAG" .Values.image | quote }}
imagePullPolicy: {{ .Values.imagePullPolicy }}
resources: {{ toJson $own.resources }}
securityContext: {{ toJson $own.securityContext }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* A runtime that takes its list of GPUs from mounts ignores the image's variable. */}}
{{- define "tranche.allGpusMount" -}}
{{- if has "volume-mounts" .Values.plugin.deviceListStrategy -}}
- {name: all-gpus, mountPath: /var/run/nvidia-container-devices/all, readOnly: true}
{{- end }}
{{- end }}

{{- define "tranche.allGpusVolume" -}}
{{- if has "volume-mounts" .Values.plugin.deviceListStrategy -}}
- {name: all-gpus, hostPath: {path: /dev/null}}
{{- end }}
{{- end }}

{{/* The directory, because a kubelet that restarts makes a new socket. */}}
{{- define "tranche.podResourcesVolume" -}}
- name: pod-resources
  hostPath: {path: {{ print .Values.kubeletDir "/pod-resources" | clean | quote }}, type: Directory}
{{- end }}
