---
# For the playbook verify. The Role belongs where its pods run: the operator's namespace, or gpu_verify_namespace.
# The operator's namespace admits privileged pods, so the right to create pods there is worth root on the nodes.
apiVersion: v1
kind: ServiceAccount
metadata: {name: gpu-verify, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpu-verify}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, patch, watch]
  - apiGroups: [""]
    resources: [namespaces, pods]
    verbs: [list]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [list]
  - apiGroups: [nvidia.com]
    resources: [clusterpolicies, nvidiadrivers]
    verbs: [list]
  - apiGroups: [monitoring.coreos.com]
    resources: [prometheuses, servicemonitors]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpu-verify}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpu-verify}
subjects:
  - {kind: ServiceAccount, name: gpu-verify, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: gpu-verify, namespace: gpu-operator}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: gpu-verify, namespace: gpu-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpu-verify}
subjects:
  - {kind: ServiceAccount, name: gpu-verify, namespace: default}
