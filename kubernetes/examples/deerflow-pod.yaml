# The shape of a pod from DeerFlow's provisioner, with the two changes that Postern asks for. The image starts as root
# and switches user, so here it gets runAsUser and no allowPrivilegeEscalation. Its files are not on a hostPath.
apiVersion: v1
kind: Pod
metadata:
  name: sandbox-example
  labels: {app: deer-flow-sandbox, sandbox-id: example}
spec:
  containers:
    - name: sandbox
      image: ghcr.io/agent-infra/sandbox:latest
      securityContext: {runAsUser: 1000}
      ports: [{name: http, containerPort: 8080}]
      readinessProbe: {httpGet: {path: /v1/sandbox, port: 8080}, periodSeconds: 5}
      livenessProbe: {httpGet: {path: /v1/sandbox, port: 8080}, initialDelaySeconds: 10}
      volumeMounts: [{name: user-data, mountPath: /mnt/user-data}]
  volumes:
    - {name: user-data, emptyDir: {}} # or a persistentVolumeClaim
