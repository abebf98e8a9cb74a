config: {calls: [[set, /data/key, '"value"']]}
