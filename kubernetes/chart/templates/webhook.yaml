{{- $webhook := list . "webhook" }}
apiVersion: v1
kind: Service
metadata: {{- include "postern.metadata" $webhook | nindent 2 }}
spec:
  selector: {{- include "postern.selector" $webhook | nindent 4 }}
  ports: [{name: https, port: 443, targetPort: https}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "postern.metadata" $webhook | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "postern.selector" $webhook | nindent 6 }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "postern.metadata" $webhook | nindent 2 }}
spec:
  replicas: {{ .Values.webhook.replicas }}
  selector:
    matchLabels: {{- include "postern.selector" $webhook | nindent 6 }}
  template:
    metadata:
      labels: {{- include "postern.selector" $webhook | nindent 8 }}
      annotations: # so that new settings count when the upgrade has ended, and not a minute later
        postern.org/settings: {{ include (print .Template.BasePath "/settings.yaml") . | sha256sum }}
    spec:
      automountServiceAccountToken: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.webhook.nodeSelector }}
      tolerations: {{ toJson .Values.webhook.tolerations }}
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "postern.selector" $webhook | nindent 14 }}
      containers:
        - name: webhook
          image: {{ .Values.gatewayImage | quote }}
          imagePullPolicy: IfNotPresent
          args:
            - webhook
            - --listen=0.0.0.0:8443
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            - {{ printf "--proxy-image=%s" .Values.sidecarImage | quote }}
            - --gateway=https://{{ include "postern.gatewayHost" . }}:7070
            - --gateway-authority=/tls/ca.crt
            - --base-policy=/settings/base.yaml
            - --default-policy=/settings/default.yaml
            {{- if .Values.authorities }}
            - --authorities=/settings/authorities.pem
            {{- end }}
            {{- if .Values.cni.enabled }}
            - --cni
            {{- end }}
            {{- if .Values.metrics.enabled }}
            - --metrics
            {{- end }}
          ports: [{name: https, containerPort: 8443}]
          readinessProbe: {httpGet: {path: /healthz, port: https, scheme: HTTPS}, periodSeconds: 2}
          resources: {{ toJson .Values.webhook.resources }}
          securityContext: {{- include "postern.confinement" . | nindent 12 }}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: settings, mountPath: /settings, readOnly: true}
      volumes:
        - {name: tls, secret: {secretName: {{ .Release.Name }}-webhook-tls}}
        - {name: settings, configMap: {name: {{ .Release.Name }}-settings}}
