config: {calls: [[1]]}
