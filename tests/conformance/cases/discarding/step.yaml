allow: {read: [ConfigMap, Namespace], recreate: true}
config: {trusted: true, kinds: [ConfigMap], calls: [[discard]]}
