{{- if .Values.networkPolicy.enabled }}
{{- $root := . }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "postern.metadata" (list . "webhook") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "postern.selector" (list . "webhook") | nindent 6 }}
  policyTypes: [Ingress, Egress] # it calls nobody
  ingress: [{ports: [{port: 8443}]}]
{{- range .Values.networkPolicy.namespaces }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: {{ $root.Release.Name }}-sandboxes, namespace: {{ quote . }}}
spec:
  podSelector: {matchLabels: {postern.org/injected: "true"}}
  policyTypes: [Egress]
  egress:
    - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}}]
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ $root.Release.Namespace | quote }}}}
          podSelector:
            matchLabels: {{- include "postern.selector" (list $root "gateway") | nindent 14 }}
      ports: [{port: 7070}]
    - to:
        - ipBlock: {cidr: 0.0.0.0/0, except: {{ toJson $root.Values.networkPolicy.privateRanges }}}
        - ipBlock: {cidr: "2000::/3"}
      ports: [{port: 80}, {port: 443}]
    {{- range $root.Values.networkPolicy.moreEgress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
