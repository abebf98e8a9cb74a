# One plugin in each language. Build them first: for p in */; do weft plugin build "$p"; done
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: sidecar # Rust
    config:
      container: {name: log-shipper, image: "fluent/fluent-bit:4.0"}
  - plugin: budgets # JavaScript
  - plugin: passwords # Python
    allow: {secrets: true}
  - plugin: policy # Go
    final: true
