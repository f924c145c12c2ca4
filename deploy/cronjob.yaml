# A monthly map from a saved model. The volume holds standmap.yaml, the model, the outputs and the cache.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: standmap
spec:
  schedule: "0 3 1 * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # Exit 1 and a lost node are retried, and resume from the cache.
      backoffLimit: 3
      podFailurePolicy:
        rules:
          # A wrong config, bad input or a failed gate would only fail again.
          - action: FailJob
            onExitCodes: {containerName: standmap, operator: In, values: [2, 3, 4]}
          - action: Ignore
            onPodConditions: [{type: DisruptionTarget, status: "True"}]
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext: {runAsNonRoot: true, fsGroup: 10001}
          containers:
            - name: standmap
              image: standmap:0.1.0
              args: [--log-format, json, predict, standmap.yaml, --model, fitted/model, --output, "maps/{date}"]
              resources:
                requests: {cpu: "2", memory: 2Gi}
                limits: {cpu: "2", memory: 3Gi}
              securityContext:
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: data, mountPath: /data}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - {name: data, persistentVolumeClaim: {claimName: standmap}}
            - {name: tmp, emptyDir: {}}
