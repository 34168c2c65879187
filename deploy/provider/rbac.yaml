apiVersion: v1
kind: Namespace
metadata:
  name: slipway-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: slipway-provider
  namespace: slipway-system
---
# All that a bootstrap token may do, and how a host renews its certificate.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway-enrol
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [create, get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slipway-enrol
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: slipway-enrol}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:bootstrappers:slipway"}
---
# The provider may grant only what it holds itself, so this includes each right that a host gets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway-provider
rules:
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [slipwayhosts]
    verbs: [get, list, watch, create, update, deletecollection]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [slipwayhostpolicies]
    verbs: [get, list, watch, delete]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [slipwayclusters, slipwaymachines]
    verbs: [get, list, watch, update]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [slipwayhosts/status, slipwayclusters/status, slipwaymachines/status]
    verbs: [update, patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machinehealthchecks]
    verbs: [get, list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings, clusterrolebindings]
    verbs: [create, patch, delete]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [create, get, list, watch]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval]
    verbs: [update]
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [kubernetes.io/kube-apiserver-client, slipway.dev/gateway]
    verbs: [approve]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slipway-provider
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: slipway-provider}
subjects:
  - {kind: ServiceAccount, name: slipway-provider, namespace: slipway-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: slipway-provider
  namespace: slipway-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, delete]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: slipway-provider
  namespace: slipway-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: slipway-provider}
subjects:
  - {kind: ServiceAccount, name: slipway-provider, namespace: slipway-system}
