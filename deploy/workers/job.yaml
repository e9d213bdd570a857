# Workers for `roost train --nats`; see docs/workers.md. First:
#   kubectl create secret generic roost-nats --from-literal=url=nats://USER:PASSWORD@HOST:4222
apiVersion: batch/v1
kind: Job
metadata:
  name: roost-workers
spec:
  # With no `completions`, the Job is done when the workers leave at the end of the run.
  parallelism: 8
  backoffLimit: 16
  podFailurePolicy:
    rules:
      - action: Ignore # a pod that was evicted or preempted is replaced, and is no failure
        onPodConditions:
          - type: DisruptionTarget
            status: "True"
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels:
        app.kubernetes.io/name: roost-worker
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false # a Service called roost would otherwise set ROOST_* variables
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: worker
          image: roost # build deploy/Dockerfile at the learner's release, and push it to your registry
          imagePullPolicy: IfNotPresent
          args: [worker, --nats-wait=30m]
          env:
            - name: ROOST_NATS
              valueFrom:
                secretKeyRef: {name: roost-nats, key: url}
            - name: ROOST_WORKERS
              valueFrom:
                resourceFieldRef: {resource: requests.cpu}
            # For files that you add to the secret:
            # - {name: ROOST_NATS_CREDS, value: /etc/roost-nats/user.creds}
            # - {name: ROOST_NATS_CA, value: /etc/roost-nats/ca.pem}
          resources:
            requests: {cpu: "4", memory: 2Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: nats, mountPath: /etc/roost-nats, readOnly: true}
      volumes:
        - name: nats
          secret: {secretName: roost-nats, defaultMode: 0440}
