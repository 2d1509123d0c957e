apiVersion: v1
kind: ConfigMap
metadata: {{- include "postern.metadata" (list . "settings") | nindent 2 }}
data:
  base.yaml: {{ toYaml .Values.basePolicy | quote }}
  default.yaml: {{ toYaml .Values.defaultPolicy | quote }}
  authorities.pem: {{ .Values.authorities | quote }}
