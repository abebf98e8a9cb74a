plugin: move-namespace
config: {from: kube-system, to: new}
