# Sends every container's outbound traffic through a proxy.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: rules
    name: add-pod-proxies
    config:
      rules:
        # A container that sets one of these variables itself keeps its value.
        - at: pod-containers/*/env
          append:
            - {name: HTTP_PROXY, value: "http://proxy.corp.domain:8080"}
            - {name: HTTPS_PROXY, value: "https://secureproxy.corp.domain:8080"}
            - {name: NO_PROXY, value: "localhost,*.example.com"}
