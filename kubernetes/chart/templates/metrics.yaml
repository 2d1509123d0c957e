{{- if and .Values.metrics.enabled .Values.metrics.podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "postern.metadata" (list . "sidecars") | nindent 2 }}
spec:
  namespaceSelector: {any: true}
  selector: {matchLabels: {postern.org/injected: "true"}}
  podMetricsEndpoints: [{port: postern-metrics}]
{{- end }}
