config: {trustedNamespaces: [kube-system]}
