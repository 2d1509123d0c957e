# For kubernetes-sigs/agent-sandbox. In a labelled namespace, apply it as it is: the webhook sees the pod that its
# controller makes. Elsewhere, pass it through `postern inject`.
apiVersion: agents.x-k8s.io/v1alpha1
kind: Sandbox
metadata:
  name: agent
spec:
  podTemplate:
    spec:
      securityContext: {runAsUser: 1000}
      containers:
        - name: main
          image: python:3.12
          command: [sleep, infinity]
