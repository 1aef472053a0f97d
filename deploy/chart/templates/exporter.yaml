{{- if .Values.exporter.enabled }}
{{- $context := dict "part" "exporter" "Values" .Values "Release" .Release "Chart" .Chart }}
{{- $exporter := .Values.exporter }}
{{ include "tranche.daemonSet" $context }}
      containers:
        - {{ include "tranche.container" $context | indent 10 | trim }}
          args:
            - exporter
            - --kubernetes
            - "--address=:{{ int $exporter.port }}"
            - --collect-interval={{ int64 $exporter.collectIntervalMs }}
            {{- if $exporter.counters }}
            - --collectors=/etc/tranche-exporter/counters.csv
            {{- end }}
            {{- range $exporter.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: TRANCHE_STATE_DIR, value: /run/tranche}
            {{- range $exporter.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ int $exporter.port }}}
          startupProbe:
            httpGet: {path: /health, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /health, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 5
          volumeMounts:
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            - {name: state, mountPath: /run/tranche, readOnly: true}
            {{- if $exporter.counters }}
            - {name: counters, mountPath: /etc/tranche-exporter, readOnly: true}
            {{- end }}
            {{- include "tranche.allGpusMount" $context | nindent 12 }}
      volumes:
        {{- include "tranche.podResourcesVolume" $context | nindent 8 }}
        - name: state
          {{- if $exporter.tenants }}
          # The kubelet would make one that only root can write. The plugin opens that to all.
          hostPath:
            path: {{ quote .Values.stateDir }}
            type: {{ ternary "DirectoryOrCreate" "Directory" (eq .Values.plugin.enabled true) }}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- if $exporter.counters }}
        - {name: counters, configMap: {name: {{ include "tranche.name" $context }}}}
        {{- end }}
        {{- include "tranche.allGpusVolume" $context | nindent 8 }}
{{- end }}
