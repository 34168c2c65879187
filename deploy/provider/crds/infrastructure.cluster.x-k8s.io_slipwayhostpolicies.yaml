---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: slipwayhostpolicies.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: SlipwayHostPolicy
    listKind: SlipwayHostPolicyList
    plural: slipwayhostpolicies
    singular: slipwayhostpolicy
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          A SlipwayHostPolicy lets hosts enrol for the cluster of the same name, which need not exist yet,
          and says how they are checked and set up. Its labels pass to everything made for those hosts.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: HostSettings reach every host of a cluster, and take effect
              without replacing a machine.
            properties:
              bridgeNetwork:
                description: BridgeNetwork has containerd give each node's pod range
                  to the bridge plugin, for flannel.
                type: boolean
              credentialsSecretName:
                description: |-
                  CredentialsSecretName names the Secret that holds the passwords. It must carry the label
                  cluster.x-k8s.io/cluster-name.
                type: string
              floatingAddress:
                description: FloatingAddress is kept on one healthy control-plane
                  host.
                type: string
              gateway:
                description: Gateway has the hosts connect through Slipway's gateway,
                  and has the cluster reached through their tunnels.
                type: boolean
              interface:
                description: Interface carries the node's traffic. The default is
                  that of the default route.
                type: string
              maintenanceWindow:
                description: MaintenanceWindow, on the clocks of TimeZone, is when
                  a control plane may restart to renew its certificates.
                type: string
              mirror:
                description: Mirror is laid out like Kubernetes' release downloads,
                  which are the default.
                type: string
              nodeLocalBalancer:
                description: NodeLocalBalancer has each host forward localhost:7445
                  to a control plane that is ready.
                type: boolean
              podRanges:
                items:
                  type: string
                type: array
              preflight:
                description: Preflight adjusts the checks. A threshold of zero means
                  the default for the host's role.
                properties:
                  cephMonitors:
                    description: CephMonitors, as HOST or HOST:PORT, must answer.
                    items:
                      type: string
                    type: array
                  gpuRoles:
                    description: GPURoles are the roles whose hosts must have a GPU.
                    items:
                      type: string
                    type: array
                  maxClockSkewSeconds:
                    type: integer
                  minCPUs:
                    type: integer
                  minDiskGiB:
                    type: integer
                  minLogDiskGiB:
                    type: integer
                  minMemoryMiB:
                    type: integer
                  nfs:
                    description: NFS is an export, as HOST:/PATH, that must be offered
                      to the host.
                    type: string
                  ports:
                    description: Ports are more TCP ports that must be free.
                    items:
                      type: integer
                    type: array
                  skip:
                    items:
                      type: string
                    type: array
                type: object
              proxy:
                description: A Proxy carries the host's downloads, packages and image
                  pulls.
                properties:
                  noProxy:
                    items:
                      type: string
                    type: array
                  passwordKey:
                    description: PasswordKey is a key of the credentials Secret.
                    type: string
                  url:
                    type: string
                  username:
                    type: string
                type: object
              proxyMode:
                description: ProxyMode is kube-proxy's, for preflight to check the
                  host against.
                type: string
              registries:
                items:
                  description: A Registry says how to pull images whose names begin
                    with Name.
                  properties:
                    ca:
                      description: CA is a PEM certificate to trust for it.
                      type: string
                    mirror:
                      description: Mirror is a URL to pull from instead.
                      type: string
                    name:
                      type: string
                    passwordKey:
                      description: PasswordKey is a key of the credentials Secret.
                      type: string
                    username:
                      type: string
                  required:
                  - name
                  type: object
                type: array
              serviceRanges:
                items:
                  type: string
                type: array
              timeZone:
                type: string
              users:
                items:
                  description: A User can log in to the host over SSH.
                  properties:
                    keys:
                      items:
                        type: string
                      type: array
                    name:
                      pattern: ^[a-z_][a-z0-9_-]{0,31}$
                      type: string
                    sudo:
                      type: boolean
                  required:
                  - name
                  type: object
                type: array
              version:
                description: Version is the Kubernetes version that preflight looks
                  for on the mirror.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
