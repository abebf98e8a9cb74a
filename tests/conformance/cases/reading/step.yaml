release: store
version: "2.0"
namespace: shop
config:
  calls:
    - [identity]
    - [namespaced]
    - [get, /spec/replicas]
    - [get, /spec/paused]
    - [get, /spec/template/spec/containers/0/args]
    - [get, /spec/template/spec/containers/1]
    - [get, /spec/template/spec/containers/2]
    - [get, /metadata/annotations/a~0b~1c]
    - [annotation, blank]
    - [label, example.com/tier]
    - [label, absent]
    - [annotation, text]
    - [annotation, a~b/c]
    - [pod-specs]
    - [containers]
    - [live, /spec]
    - [inputs, Rollout.argoproj.io]
    - [run]
    - [field-manager]
    - [bundled]
