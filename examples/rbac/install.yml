---
# For site, preflight, export_values, upgrade_driver and uninstall. The chart makes ClusterRoles, so this account may
# escalate and bind, and can make itself cluster-admin. Guard its token as you would that one's.
apiVersion: v1
kind: ServiceAccount
metadata: {name: gpu-install, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpu-install}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, patch, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete, list, watch]
  - apiGroups: [""]
    resources: [pods/log, pods/proxy, services/proxy]
    verbs: [get]
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [list]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [list]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [servicecidrs]
    verbs: [list]
  - apiGroups: [config.openshift.io]
    resources: [clusterversions, proxies]
    verbs: [list]
  - apiGroups: [operators.coreos.com]
    resources: [subscriptions]
    verbs: [list]
  - apiGroups: [monitoring.coreos.com]
    resources: [podmonitors, prometheuses, servicemonitors]
    verbs: [list]
  # The release, and what its chart makes.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, delete, get, list, patch, update]
  - apiGroups: [""]
    resources: [configmaps, namespaces, serviceaccounts]
    verbs: [create, delete, get, list, patch, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    verbs: [create, delete, get, list, patch, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, delete, get, list, patch, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, delete, get, list, patch, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [create, delete, get, list, patch, watch]
  - apiGroups: [nfd.k8s-sigs.io, nvidia.com, resource.nvidia.com]
    resources: ["*"]
    verbs: [create, delete, get, list, patch, watch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings, clusterroles, rolebindings, roles]
    verbs: [bind, create, delete, escalate, get, list, patch, watch]
  # Competing exporters and device plugins, and their owners.
  - apiGroups: [""]
    resources: [services]
    verbs: [delete, get, list]
  - apiGroups: [apps]
    resources: [replicasets, statefulsets]
    verbs: [delete, get, list, watch]
  - apiGroups: [helm.cattle.io]
    resources: [helmcharts]
    verbs: [delete, get, list, watch]
  - apiGroups: [k3s.cattle.io]
    resources: [addons]
    verbs: [delete, get]
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpu-install}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpu-install}
subjects:
  - {kind: ServiceAccount, name: gpu-install, namespace: default}
