# Runs the catalog in shards on a cluster's machines, and merges their reports: see docs/ci.md.
# Each shard's scenarios run in namespaces of their own, and touch neither the node nor the cluster.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: throughline-reports, namespace: throughline-system}
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 2Gi}
---
apiVersion: batch/v1
kind: Job
metadata: {name: throughline-shards, namespace: throughline-system}
spec:
  completionMode: Indexed
  completions: &shards 4
  parallelism: *shards
  backoffLimit: 0 # nothing is retried until green
  template:
    metadata:
      labels: {app.kubernetes.io/name: throughline-shards}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: throughline-shards}
      containers:
        - name: shard
          image: localhost/throughline:latest
          imagePullPolicy: IfNotPresent
          # Further flags of "throughline run", such as --focus=^udp/.
          args: []
          command:
            - sh
            - -euc
            - |
              part=$((JOB_COMPLETION_INDEX + 1))
              mkdir -p "/reports/$JOB_UID" && cd "/reports/$JOB_UID"
              # A failed scenario must not end the other shards, so the last to finish gives the verdict.
              throughline run --shard "$part/$SHARDS" --out "running-$part" "$@" || { test -s "running-$part/report.json"; : >failed; }
              mv "running-$part" "part-$part"
              set -- part-*
              if [ $# -eq "$SHARDS" ] && mkdir merged 2>/dev/null; then
                throughline report merge --out "$PWD/merged" "$@"
                test ! -e failed
              fi
            - shard
          env:
            - {name: SHARDS, value: "4"} # as many as completions
            - {name: JOB_UID, valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/controller-uid']"}}}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          securityContext: {privileged: true} # for network namespaces and BPF
          volumeMounts: [{name: reports, mountPath: /reports}]
      volumes:
        - {name: reports, persistentVolumeClaim: {claimName: throughline-reports}}
