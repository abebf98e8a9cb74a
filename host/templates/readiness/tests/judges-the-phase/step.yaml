hook: readiness
