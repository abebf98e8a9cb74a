config: {memory: 64Mi}
