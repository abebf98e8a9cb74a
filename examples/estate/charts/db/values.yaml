image: postgres:17
storage: 1Gi
