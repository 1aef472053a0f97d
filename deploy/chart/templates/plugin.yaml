{{- if .Values.plugin.enabled }}
{{- $context := dict "part" "plugin" "Values" .Values "Release" .Release "Chart" .Chart }}
{{- $plugin := .Values.plugin }}
{{- $socket := printf "/var/lib/kubelet/device-plugins/tranche-%s.sock" (base $plugin.resource) }}
{{ include "tranche.daemonSet" $context }}
      containers:
        - {{ include "tranche.container" $context | indent 10 | trim }}
          args:
            - device-plugin
            - {{ print "--resource=" $plugin.resource | quote }}
            - {{ print "--unit=" $plugin.unit | quote }}
            - {{ print "--least=" $plugin.least | quote }}
            - {{ print "--reserve=" $plugin.reserve | quote }}
            - {{ print "--placement=" $plugin.placement | quote }}
            - {{ print "--device-list-strategy=" (join "," $plugin.deviceListStrategy) | quote }}
            - {{ print "--cdi-kind=" $plugin.cdiKind | quote }}
            - {{ print "--interval=" $plugin.interval | quote }}
            - {{ print "--stage-dir=" $plugin.stageDir | quote }}
            - {{ print "--state-dir=" .Values.stateDir | quote }}
            {{- if $plugin.cap }}
            - --cap
            {{- end }}
            {{- with $plugin.gpus }}
            - {{ print "--gpu=" (join "," .) | quote }}
            {{- end }}
            {{- with $plugin.ignoreXids }}
            - {{ print "--ignore-xids=" (join "," .) | quote }}
            {{- end }}
            {{- range $plugin.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with $plugin.env }}
          env: {{ toJson . }}
          {{- end }}
          # It makes its socket once it has cards to offer, and again whenever the kubelet removes it.
          startupProbe:
            exec: {command: [test, -S, {{ quote $socket }}]}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            exec: {command: [test, -S, {{ quote $socket }}]}
            periodSeconds: 20
            timeoutSeconds: 5
          volumeMounts:
            - {name: device-plugins, mountPath: /var/lib/kubelet/device-plugins}
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            # At the host's own paths, which the plugin passes on to the kubelet.
            - {name: stage, mountPath: {{ quote $plugin.stageDir }}}
            - {name: state, mountPath: {{ quote .Values.stateDir }}}
            {{- include "tranche.allGpusMount" $context | nindent 12 }}
      volumes:
        - name: device-plugins
          hostPath: {path: {{ print .Values.kubeletDir "/device-plugins" | clean | quote }}, type: Directory}
        {{- include "tranche.podResourcesVolume" $context | nindent 8 }}
        - name: stage
          hostPath: {path: {{ quote $plugin.stageDir }}, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: {{ quote .Values.stateDir }}, type: DirectoryOrCreate}
        {{- include "tranche.allGpusVolume" $context | nindent 8 }}
{{- end }}
