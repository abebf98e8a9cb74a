allow: {read: [ConfigMap, Namespace], recreate: true}
config: {trusted: true, calls: [[lookup, Namespace, "", shop]]}
