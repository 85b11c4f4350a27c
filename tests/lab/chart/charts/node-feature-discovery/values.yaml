image: {repository: registry.k8s.io/nfd/node-feature-discovery, tag: lab}
imagePullSecrets: []
worker: {tolerations: []}
