# Has Kubernetes delete a Job 15 minutes after it ends, unless the Job sets another time.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: rules
    name: add-ttl-jobs
    config:
      rules:
        - kinds: [Job.batch]
          at: /spec/ttlSecondsAfterFinished
          # A Job's owner, such as a CronJob, cleans up after it.
          when: size(object.metadata.?ownerReferences.orValue([])) == 0
          default: 900
