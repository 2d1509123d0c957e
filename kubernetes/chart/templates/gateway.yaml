{{- $gateway := list . "gateway" }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "postern.metadata" $gateway | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ .Release.Name }}-gateway}
rules:
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ .Release.Name }}-gateway}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .Release.Name }}-gateway}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name }}-gateway, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: v1
kind: Service
metadata: {{- include "postern.metadata" $gateway | nindent 2 }}
spec:
  selector: {{- include "postern.selector" $gateway | nindent 4 }}
  ports: [{name: https, port: 7070}]
{{- if include "postern.hasClaim" . }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "postern.metadata" $gateway | nindent 2 }}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ .Values.gateway.storage.size | quote }}}}
  {{- with .Values.gateway.storage.className }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "postern.metadata" $gateway | nindent 2 }}
spec:
  replicas: 1
  strategy: {type: Recreate} # its database has one writer
  selector:
    matchLabels: {{- include "postern.selector" $gateway | nindent 6 }}
  template:
    metadata:
      labels: {{- include "postern.selector" $gateway | nindent 8 }}
    spec:
      serviceAccountName: {{ .Release.Name }}-gateway
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.gateway.nodeSelector }}
      tolerations: {{ toJson .Values.gateway.tolerations }}
      enableServiceLinks: false # for this Service they would be named like Postern's own variables
      securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532,
                        fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: gateway
          image: {{ .Values.gatewayImage | quote }}
          imagePullPolicy: IfNotPresent
          args:
            - gateway
            - --kubernetes
            - --listen=0.0.0.0:7070
            - --host={{ include "postern.gatewayHost" . }}
            - {{ printf "--url=%s" (.Values.gateway.url | default "https://localhost:7070") | quote }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            - --base-policy=/settings/base.yaml
            {{- range .Values.gateway.arguments }}
            - {{ quote . }}
            {{- end }}
          ports: [{name: https, containerPort: 7070}]
          readinessProbe: {httpGet: {path: /healthz, port: https, scheme: HTTPS}, periodSeconds: 2}
          resources: {{ toJson .Values.gateway.resources }}
          securityContext: {{- include "postern.confinement" . | nindent 12 }}
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: settings, mountPath: /settings, readOnly: true}
      volumes:
        - name: state
          {{- if include "postern.hasClaim" . }}
          persistentVolumeClaim: {claimName: {{ .Release.Name }}-gateway}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - {name: tls, secret: {secretName: {{ .Release.Name }}-gateway-tls}}
        - {name: settings, configMap: {name: {{ .Release.Name }}-settings}}
