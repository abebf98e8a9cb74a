config: {calls: [[fail, not today]]}
