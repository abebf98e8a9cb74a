plugin: config-hash
