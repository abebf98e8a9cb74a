plugin: health
hook: readiness
