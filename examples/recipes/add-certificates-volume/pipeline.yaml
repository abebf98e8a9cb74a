# Mounts your certificate authorities in the pods that have the annotation `inject-certs: enabled`.
# The ConfigMap has to exist in each pod's namespace.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: rules
    name: add-certificates-volume
    config:
      let:
        wanted: ${podMetadata.?annotations[?'inject-certs'].orValue('') == 'enabled'}
      rules:
        - at: pod-spec/volumes
          when: wanted
          append: {name: etc-ssl-certs, configMap: {name: ca-pemstore}}
        # A container that mounts something else at this path keeps it.
        - at: pod-containers/*/volumeMounts
          when: wanted
          append: {name: etc-ssl-certs, mountPath: /etc/ssl/certs}
