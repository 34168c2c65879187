{{- /* Each cluster has a namespace of its own, made later, so rights in those are cluster-wide. */}}
{{- $groups := concat (list "cluster.x-k8s.io" "infrastructure.cluster.x-k8s.io" "controlplane.cluster.x-k8s.io" "bootstrap.cluster.x-k8s.io" "addons.cluster.x-k8s.io" "ipam.cluster.x-k8s.io") (.Values.extraAPIGroups | default list) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-worker
rules:
  - apiGroups: {{ toJson $groups }}
    resources: ["*"]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, create, update, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, create]
  # To remove the rights of a host that the provider could not see out.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    verbs: [list, delete]
  # For moves: to find the providers' kinds, to copy hosts' heartbeats and tombstones, and to give hosts their certificates.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list]
  - apiGroups: [clusterctl.cluster.x-k8s.io]
    resources: [providers]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, create, update, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, create, update, patch, delete]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [get, create, delete]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval]
    verbs: [update]
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [kubernetes.io/kube-apiserver-client]
    verbs: [approve]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-api
rules:
  # plan's dry runs need create and patch. The API never changes these objects.
  - apiGroups: {{ toJson $groups }}
    resources: ["*"]
    verbs: [get, list, create, patch]
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get]
  # For describe and support bundles.
  - apiGroups: [""]
    resources: [events, pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # The dry run of an adoption finds the providers' kinds.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list]
  - apiGroups: [clusterctl.cluster.x-k8s.io]
    resources: [providers]
    verbs: [list]
---
# Organizations' secrets, and kubeconfigs that wait to be imported.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}-api
  namespace: {{ .Release.Namespace }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, create, update, delete]
---
# Bootstrap tokens.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}-api
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list]
{{- range $namespace := list .Release.Namespace "kube-system" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $.Release.Name }}-api
  namespace: {{ $namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $.Release.Name }}-api}
subjects:
  - {kind: ServiceAccount, name: {{ $.Release.Name }}-api, namespace: {{ $.Release.Namespace }}}
{{- end }}
{{- range $part := list "api" "worker" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $.Release.Name }}-{{ $part }}
  namespace: {{ $.Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $.Release.Name }}-{{ $part }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $.Release.Name }}-{{ $part }}}
subjects:
  - {kind: ServiceAccount, name: {{ $.Release.Name }}-{{ $part }}, namespace: {{ $.Release.Namespace }}}
{{- end }}
{{- if dig "gateway" "url" "" .Values.config }}
---
# The gateway acts for a host as a ServiceAccount of this namespace, which has that host's roles and no others. Keep it empty.
apiVersion: v1
kind: Namespace
metadata:
  name: slipway-hosts
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}-gateway
  namespace: slipway-hosts
rules:
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [impersonate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-gateway
rules:
  - apiGroups: [""]
    resources: [groups]
    resourceNames: ["system:authenticated", "system:bootstrappers:slipway"]
    verbs: [impersonate]
  - apiGroups: [authentication.k8s.io]
    resources: [userextras/slipway.dev/groups]
    verbs: [impersonate]
  # To end the tunnel of a host that is removed.
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [slipwayhosts]
    verbs: [watch]
{{- range $kind, $namespace := dict "Role" "slipway-hosts" "ClusterRole" "" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $.Release.Name }}-gateway
  {{- with $namespace }}
  namespace: {{ . }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $.Release.Name }}-gateway}
subjects:
  - {kind: ServiceAccount, name: {{ $.Release.Name }}-api, namespace: {{ $.Release.Namespace }}}
{{- end }}
{{- end }}
