plugin: move-namespace
config: {from: old, to: new}
