apiVersion: example.com/v1
kind: Backup
metadata:
  name: new
---
apiVersion: example.com/v1
kind: Backup
metadata:
  name: running
status:
  phase: Running
---
apiVersion: example.com/v1
kind: Backup
metadata:
  name: done
status:
  phase: Completed
---
apiVersion: example.com/v1
kind: Backup
metadata:
  name: broken
status:
  phase: Failed
