{{/* Each takes a list of the root and a component's name. */}}

{{- define "postern.selector" -}}
app.kubernetes.io/name: postern
app.kubernetes.io/instance: {{ (first .).Release.Name }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "postern.metadata" -}}
name: {{ (first .).Release.Name }}-{{ last . }}
namespace: {{ (first .).Release.Namespace }}
labels: {{- include "postern.selector" . | nindent 2 }}
{{- end }}

{{- define "postern.serviceName" -}}
{{ (first .).Release.Name }}-{{ last . }}.{{ (first .).Release.Namespace }}.svc
{{- end }}

{{/* These take the root. */}}

{{- define "postern.gatewayHost" -}}
{{ include "postern.serviceName" (list . "gateway") }}.{{ .Values.clusterDomain }}
{{- end }}

{{- define "postern.confinement" -}}
readOnlyRootFilesystem: true
allowPrivilegeEscalation: false
capabilities: {drop: [ALL]}
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* A lookup finds nothing without a cluster, and then the answer is yes. */}}
{{- define "postern.hasClaim" -}}
{{- $storage := .Values.gateway.storage -}}
{{- if or (eq $storage.kind "claim") (and (eq $storage.kind "auto") (or $storage.className
    (not (lookup "v1" "Namespace" "" "kube-system")) (lookup "storage.k8s.io/v1" "StorageClass" "" "").items)) -}}
yes
{{- end }}
{{- end }}
