plugin: images
config:
  mirrors: {quay.io: m.test/quay}
  paths: [{kind: Gadget.example.test, pointer: /spec/tools/*}]
