{{- /* The certificates are here too, since the authority that is made must be the one that the API server is given. */}}
{{- $root := . }}
{{- $gatewayNames := list (include "postern.gatewayHost" .) "localhost" }}
{{- with .Values.gateway.url }}{{ $gatewayNames = append $gatewayNames (urlParse .).hostname }}{{ end }}
{{- $names := dict "gateway" $gatewayNames "webhook" (list (include "postern.serviceName" (list . "webhook"))) }}
{{- $bundle := "" }}
{{- if .Values.certManager.enabled }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "postern.metadata" (list . "root") | nindent 2 }}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "postern.metadata" (list . "authority") | nindent 2 }}
spec:
  isCA: true
  commonName: Postern's chart
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never} # running sidecars know only this key
  secretName: {{ .Release.Name }}-authority
  issuerRef: {name: {{ .Release.Name }}-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "postern.metadata" (list . "authority") | nindent 2 }}
spec: {ca: {secretName: {{ .Release.Name }}-authority}}
{{- range $component, $list := $names }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "postern.metadata" (list $root $component) | nindent 2 }}
spec:
  dnsNames: {{ toJson $list }}
  privateKey: {algorithm: ECDSA}
  secretName: {{ $root.Release.Name }}-{{ $component }}-tls
  issuerRef: {name: {{ $root.Release.Name }}-authority}
{{- end }}
{{- else }}
{{- /* An upgrade keeps the authority, which running sidecars trust, and renews the two certificates. */}}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (print .Release.Name "-authority")).data }}
{{- $authority := genCAWithKey "Postern's chart" 3650 (genPrivateKey "ecdsa") }}
{{- if $kept }}{{ $authority = buildCustomCert (get $kept "tls.crt") (get $kept "tls.key") }}{{ end }}
{{- $bundle = b64enc $authority.Cert }}
apiVersion: v1
kind: Secret
metadata: {{- include "postern.metadata" (list . "authority") | nindent 2 }}
type: kubernetes.io/tls
data: {tls.crt: {{ $bundle }}, tls.key: {{ b64enc $authority.Key }}}
{{- range $component, $list := $names }}
{{- $own := genSignedCertWithKey $component nil $list 825 $authority (genPrivateKey "ecdsa") }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "postern.metadata" (list $root (print $component "-tls")) | nindent 2 }}
type: kubernetes.io/tls
data: {ca.crt: {{ $bundle }}, tls.crt: {{ b64enc $own.Cert }}, tls.key: {{ b64enc $own.Key }}}
{{- end }}
{{- end }}
{{- range $step, $kind := dict "mutate" "Mutating" "validate" "Validating" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata:
  name: {{ $root.Release.Name }}
  {{- if not $bundle }}
  annotations: {cert-manager.io/inject-ca-from: {{ $root.Release.Namespace }}/{{ $root.Release.Name }}-webhook}
  {{- end }}
webhooks:
  - name: {{ $step }}.postern.org
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service: {name: {{ $root.Release.Name }}-webhook, namespace: {{ $root.Release.Namespace | quote }}, path: /{{ $step }}}
      {{- with $bundle }}
      caBundle: {{ . }}
      {{- end }}
    namespaceSelector:
      matchExpressions:
        - {key: postern.org/inject, operator: Exists} # so that "true" or a typo does not leave pods open
        - {key: postern.org/inject, operator: NotIn, values: [disabled]}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ $root.Release.Namespace | quote }}]}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/ephemeralcontainers]}
    {{- if eq $step "mutate" }}
    reinvocationPolicy: IfNeeded
    {{- else }}
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
    matchConditions: # so that labels and finalizers can be changed while the webhook is down
      - name: changes-containers
        expression: >-
          request.operation == 'CREATE' || has(request.subResource) && request.subResource != ''
          || object.spec.containers.map(each, each.image) != oldObject.spec.containers.map(each, each.image)
          || has(object.spec.initContainers)
          && object.spec.initContainers.map(each, each.image) != oldObject.spec.initContainers.map(each, each.image)
    {{- end }}
{{- end }}
