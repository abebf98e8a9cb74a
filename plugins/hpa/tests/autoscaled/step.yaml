plugin: hpa
