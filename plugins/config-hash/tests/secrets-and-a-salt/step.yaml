plugin: config-hash
config: {salt: pepper}
allow: {secrets: true}
