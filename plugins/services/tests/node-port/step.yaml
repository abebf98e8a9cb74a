plugin: services
