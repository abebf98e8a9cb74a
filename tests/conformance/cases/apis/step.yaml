config:
  kinds: [Namespace]
  calls:
    - [identity]
    - [namespaced]
    - [run]
    - [kube-version]
    - [serves, apps/v1/Deployment]
    - [serves, example.com/v1]
    - [resource-name, apps/v1, Deployment]
    - [resource-name, example.com/v1, Widget]
    - [has-field, v1, Pod, /spec/os]
    - [has-field, v1, Pod, /spec/nothing]
    - [has-field, example.com/v1, Widget, /spec]
