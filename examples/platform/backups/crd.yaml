apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backupschedules.backups.example.com
spec:
  group: backups.example.com
  scope: Namespaced
  names: {kind: BackupSchedule, plural: backupschedules}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties: {service: {type: string}, schedule: {type: string}}
