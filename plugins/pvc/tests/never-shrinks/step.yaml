plugin: pvc
