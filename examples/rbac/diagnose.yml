---
# For the playbook diagnose. It only reads, and reads no Secret, so it cannot see the state of the Helm release.
apiVersion: v1
kind: ServiceAccount
metadata: {name: gpu-diagnose, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpu-diagnose}
rules:
  - apiGroups: [""]
    resources: [events, namespaces, nodes, pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    verbs: [list]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list]
  - apiGroups: [nvidia.com]
    resources: [clusterpolicies, nvidiadrivers]
    verbs: [list]
  - apiGroups: [monitoring.coreos.com]
    resources: [prometheuses, servicemonitors]
    verbs: [list]
  - apiGroups: [config.openshift.io]
    resources: [clusterversions, proxies]
    verbs: [list]
  - apiGroups: [operators.coreos.com]
    resources: [subscriptions]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpu-diagnose}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpu-diagnose}
subjects:
  - {kind: ServiceAccount, name: gpu-diagnose, namespace: default}
