# postern inject --config postern.yaml job.yaml | kubectl apply -f -
apiVersion: batch/v1
kind: Job
metadata:
  name: fetch
spec:
  template:
    spec:
      restartPolicy: Never
      securityContext: {runAsUser: 1000}
      containers:
        - name: main
          image: python:3.12
          command: [pip, download, --dest=/tmp, requests]
