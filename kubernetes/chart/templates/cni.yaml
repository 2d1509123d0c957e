{{- if .Values.cni.enabled }}
{{- $cni := list . "cni" }}
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "postern.metadata" $cni | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "postern.selector" $cni | nindent 6 }}
  updateStrategy: # the new one starts before the old one ends, so the plugin is never missing
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {{- include "postern.selector" $cni | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      enableServiceLinks: false
      hostNetwork: true # it must start even where the plugin is broken
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      securityContext: {runAsUser: 0, runAsGroup: 0}
      containers:
        - name: install
          image: {{ .Values.gatewayImage | quote }}
          imagePullPolicy: IfNotPresent
          command: [/postern-cni, install, /node/programs, /node/configuration]
          resources: {requests: {cpu: 5m, memory: 16Mi}, limits: {memory: 64Mi}}
          securityContext: {{- include "postern.confinement" . | nindent 12 }}
          volumeMounts:
            - {name: programs, mountPath: /node/programs}
            - {name: configuration, mountPath: /node/configuration}
      volumes:
        - {name: programs, hostPath: {path: {{ .Values.cni.programs | quote }}, type: Directory}}
        - {name: configuration, hostPath: {path: {{ .Values.cni.configuration | quote }}, type: Directory}}
{{- end }}
