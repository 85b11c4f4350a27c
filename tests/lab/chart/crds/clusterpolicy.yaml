apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusterpolicies.nvidia.com}
spec:
  group: nvidia.com
  scope: Cluster
  names: {kind: ClusterPolicy, plural: clusterpolicies}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              properties:
                operator: {type: object, properties: {runtimeClass: &text {type: string}}}
                cdi: {type: object, properties: {enabled: &switch {type: boolean}, default: {type: boolean, default: false}}}
                mig: {type: object, properties: {strategy: {type: string, enum: [none, single, mixed]}}}
                daemonsets:
                  type: object
                  properties:
                    labels: &labels {type: object, additionalProperties: *text}
                    tolerations:
                      type: array
                      items: {type: object, properties: {key: *text, operator: *text, value: *text, effect: *text}}
                toolkit: &operand
                  type: object
                  properties: &common
                    enabled: *switch
                    repository: *text
                    image: *text
                    version: *text
                    imagePullSecrets: &texts {type: array, items: *text}
                    env:
                      type: array
                      items: {type: object, required: [name], properties: {name: *text, value: *text}}
                validator: *operand
                gfd: *operand
                driver:
                  type: object
                  properties:
                    <<: *common
                    usePrecompiled: *switch
                    secretEnv: *text
                    certConfig: {type: object, properties: {name: *text}}
                    repoConfig: {type: object, properties: {configMapName: *text}}
                    manager: *operand
                    upgradePolicy:
                      type: object
                      properties: {autoUpgrade: *switch, podDeletion: {type: object, properties: {force: *switch}}}
                devicePlugin:
                  type: object
                  properties:
                    <<: *common
                    config: {type: object, properties: {name: *text, default: *text}}
                dcgmExporter:
                  type: object
                  properties:
                    <<: *common
                    hostNetwork: *switch
                    serviceMonitor:
                      type: object
                      properties:
                        enabled: *switch
                        additionalLabels: *labels
                        relabelings:
                          type: array
                          items:
                            type: object
                            properties: {sourceLabels: *texts, targetLabel: *text, action: {type: string, default: replace}}
