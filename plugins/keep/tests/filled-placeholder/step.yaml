plugin: keep
