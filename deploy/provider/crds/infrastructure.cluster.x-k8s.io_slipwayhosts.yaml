---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: slipwayhosts.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: SlipwayHost
    listKind: SlipwayHostList
    plural: slipwayhosts
    singular: slipwayhost
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.role
      name: Role
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.agent.address
      name: Address
      type: string
    - jsonPath: .spec.claim.machine
      name: Machine
      type: string
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          A SlipwayHost is one enrolled machine. The provider and the worker write its spec, which is all that
          the agent acts on. The agent can write its status and nothing else.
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
            description: HostSpec is who a host is, and what it is to do.
            properties:
              agent:
                description: Agent is the build that the host is to run.
                properties:
                  sha256:
                    pattern: ^[0-9a-f]{64}$
                    type: string
                  url:
                    type: string
                  version:
                    type: string
                required:
                - sha256
                - url
                - version
                type: object
              assignment:
                description: |-
                  An Assignment lends a host of an organization's pool to a cluster. There the host has a second SlipwayHost, and
                  the assignment ends when that is gone.
                properties:
                  bySelector:
                    description: BySelector is set where the cluster's file has chosen
                      the host, and not a person.
                    type: boolean
                  clusterName:
                    type: string
                  enrolled:
                    description: Enrolled is set once a worker has made the second
                      SlipwayHost.
                    type: boolean
                  id:
                    description: ID is the host's EnrolmentID in the cluster.
                    type: string
                  namespace:
                    type: string
                  role:
                    type: string
                required:
                - clusterName
                - id
                - namespace
                - role
                type: object
              claim:
                description: Claim is the machine that the host works for, or last
                  worked for.
                properties:
                  dataSecretName:
                    description: DataSecretName names the Machine's bootstrap data,
                      for as long as the host needs it.
                    type: string
                  id:
                    description: ID is unique to this claim. The agent wipes only
                      for the release of the claim that it acted on.
                    type: string
                  machine:
                    description: Machine names the Machine. It is empty once a machine
                      has given up on the host.
                    type: string
                  providerID:
                    type: string
                  released:
                    description: Released tells the agent to wipe what it did for
                      this claim.
                    type: boolean
                  superseded:
                    description: Superseded is set where a restore has released the
                      claim. The host then keeps etcd's data, and does not wait to
                      leave etcd.
                    type: boolean
                  version:
                    description: Version is the Kubernetes version to install.
                    type: string
                required:
                - id
                - providerID
                - version
                type: object
              clusterDeleted:
                description: ClusterDeleted lets the agent wipe the host while etcd
                  still counts it as a member.
                type: boolean
              clusterName:
                type: string
              controlPlanes:
                description: ControlPlanes are the API servers, each as HOST:PORT,
                  that the host's node-local balancer chooses from.
                items:
                  type: string
                type: array
              enrolmentID:
                description: EnrolmentID is part of the host's certificate. A later
                  host of the same name has another.
                type: string
              keyID:
                description: KeyID is the digest of the key that the host has enrolled
                  with, where that is not its EnrolmentID.
                type: string
              labels:
                additionalProperties:
                  type: string
                description: Labels and Assignment are for a host in an organization's
                  pool.
                type: object
              machineID:
                description: MachineID is a digest of the host's /etc/machine-id.
                type: string
              maintenance:
                description: Maintenance is set from hosts drain until hosts uncordon.
                  It also keeps repair away.
                type: boolean
              markNamespace:
                description: MarkNamespace is where the host looks for its tombstone
                  once it is refused this object.
                type: string
              move:
                description: Move is the management cluster that the host's cluster
                  is about to go to.
                properties:
                  certificate:
                    description: Certificate is the host's there, in PEM, once its
                      request has been signed.
                    type: string
                  id:
                    type: string
                  server:
                    description: 'A Server is where a host reaches the management
                      cluster''s API: directly, or through the gateway.'
                    properties:
                      ca:
                        description: CA has the PEM certificates to trust, in place
                          of the system's.
                        type: string
                      name:
                        description: Name is the one in the server's certificate,
                          if that is not the URL's.
                        type: string
                      url:
                        type: string
                    required:
                    - url
                    type: object
                required:
                - id
                - server
                type: object
              pool:
                description: Pool is set on a cluster's host that has come from a
                  pool.
                properties:
                  keptAsSpare:
                    description: |-
                      KeptAsSpare is set for a host that a person has assigned, until a machine claims it. Any other goes back
                      to the pool once the cluster has no use for it.
                    type: boolean
                  namespace:
                    type: string
                required:
                - namespace
                type: object
              released:
                description: Released tells the agent to wipe the host and remove
                  itself.
                type: boolean
              restore:
                description: Restore is the snapshot that the host is to hold ready.
                properties:
                  id:
                    description: ID is also the key, in the host's Secret, of what
                      decrypts the snapshot.
                    pattern: ^[\w-]{1,128}$
                    type: string
                  revisionBump:
                    description: RevisionBump is added to etcd's revision, so that
                      every watcher lists again.
                    format: int64
                    type: integer
                  size:
                    description: Size is the snapshot's, in bytes.
                    format: int64
                    type: integer
                  url:
                    type: string
                required:
                - id
                - revisionBump
                - size
                - url
                type: object
              restores:
                description: Restores is the Cluster's count. The floating address
                  goes to the control planes that have the highest.
                type: integer
              role:
                type: string
              secretVersion:
                description: SecretVersion changes whenever the host's Secret does.
                type: string
              server:
                description: Server is where the host is to reach the management cluster.
                  It moves there once that works.
                properties:
                  ca:
                    description: CA has the PEM certificates to trust, in place of
                      the system's.
                    type: string
                  name:
                    description: Name is the one in the server's certificate, if that
                      is not the URL's.
                    type: string
                  url:
                    type: string
                required:
                - url
                type: object
              setAside:
                description: SetAside keeps the host from being claimed until someone
                  removes it.
                properties:
                  began:
                    description: Began is when the attempt to join that failed did,
                      by the management cluster's clock.
                    format: date-time
                    type: string
                  log:
                    description: Log is the end of the output of a failed bootstrap.
                    type: string
                  reason:
                    type: string
                required:
                - reason
                type: object
              settings:
                description: Settings is a copy of the cluster's policy, which the
                  host may not read itself.
                properties:
                  bridgeNetwork:
                    description: BridgeNetwork has containerd give each node's pod
                      range to the bridge plugin, for flannel.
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
                    description: Interface carries the node's traffic. The default
                      is that of the default route.
                    type: string
                  maintenanceWindow:
                    description: MaintenanceWindow, on the clocks of TimeZone, is
                      when a control plane may restart to renew its certificates.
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
                    description: Preflight adjusts the checks. A threshold of zero
                      means the default for the host's role.
                    properties:
                      cephMonitors:
                        description: CephMonitors, as HOST or HOST:PORT, must answer.
                        items:
                          type: string
                        type: array
                      gpuRoles:
                        description: GPURoles are the roles whose hosts must have
                          a GPU.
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
                        description: NFS is an export, as HOST:/PATH, that must be
                          offered to the host.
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
                    description: A Proxy carries the host's downloads, packages and
                      image pulls.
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
                    description: ProxyMode is kube-proxy's, for preflight to check
                      the host against.
                    type: string
                  registries:
                    items:
                      description: A Registry says how to pull images whose names
                        begin with Name.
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
                    description: Version is the Kubernetes version that preflight
                      looks for on the mirror.
                    type: string
                type: object
              task:
                description: Task is the work that an operation waits for. While it
                  is an Update or a Reboot, the host's machine is not repaired.
                properties:
                  action:
                    description: TaskAction is the kind of a task.
                    enum:
                    - Prepare
                    - Update
                    - UpgradeAddons
                    - Reboot
                    - Restore
                    - Restart
                    type: string
                  beginBy:
                    description: BeginBy keeps a host that was away from beginning
                      a task that nobody waits for any more.
                    format: date-time
                    type: string
                  digest:
                    description: Digest stands for Node in the agent's report.
                    maxLength: 64
                    type: string
                  endpoint:
                    description: Endpoint is the cluster's HOST:PORT. A node goes
                      back to it if an Update takes it off the node-local balancer.
                    type: string
                  id:
                    maxLength: 128
                    type: string
                  newNode:
                    description: NewNode is for Restart. The node registers anew and
                      may get another range of addresses, so its pods are removed.
                    type: boolean
                  node:
                    description: Node is for Update and UpgradeAddons.
                    properties:
                      clusterConfiguration:
                        description: ClusterConfiguration is kubeadm's, in YAML. Only
                          a control plane has it.
                        type: string
                      imageRepository:
                        description: ImageRepository is that of Kubernetes' own images,
                          if it is not kubeadm's default.
                        type: string
                      kubeletFlags:
                        description: KubeletFlags are those besides kubeadm's own,
                          each as --NAME=VALUE.
                        items:
                          type: string
                        type: array
                      nodeLocalBalancer:
                        description: NodeLocalBalancer has the node reach the cluster's
                          API through its own balancer.
                        type: boolean
                      oidcAuthority:
                        description: OIDCAuthority is the PEM certificate by which
                          the API server trusts an OIDC issuer.
                        type: string
                      version:
                        pattern: ^v\d+\.\d+\.\d+[-+.\w]*$
                        type: string
                    required:
                    - version
                    type: object
                  preparations:
                    description: Preparations are for Prepare.
                    items:
                      description: A Preparation is one update that a host is to be
                        ready for.
                      properties:
                        node:
                          description: A NodeConfig is all of a node that can change
                            without a wipe.
                          properties:
                            clusterConfiguration:
                              description: ClusterConfiguration is kubeadm's, in YAML.
                                Only a control plane has it.
                              type: string
                            imageRepository:
                              description: ImageRepository is that of Kubernetes'
                                own images, if it is not kubeadm's default.
                              type: string
                            kubeletFlags:
                              description: KubeletFlags are those besides kubeadm's
                                own, each as --NAME=VALUE.
                              items:
                                type: string
                              type: array
                            nodeLocalBalancer:
                              description: NodeLocalBalancer has the node reach the
                                cluster's API through its own balancer.
                              type: boolean
                            oidcAuthority:
                              description: OIDCAuthority is the PEM certificate by
                                which the API server trusts an OIDC issuer.
                              type: string
                            version:
                              pattern: ^v\d+\.\d+\.\d+[-+.\w]*$
                              type: string
                          required:
                          - version
                          type: object
                        trial:
                          description: |-
                            A Trial asks a host to start Kubernetes' components with some flags, apart from any cluster, and
                            to say whether they come up. The host is afterwards as it was before.
                          properties:
                            controlPlane:
                              description: ControlPlane has etcd, the API server,
                                the controller manager and the scheduler tried besides
                                the kubelet.
                              type: boolean
                            flags:
                              description: Flags are those that each component gets
                                besides kubeadm's own, without their dashes.
                              properties:
                                apiServer:
                                  additionalProperties:
                                    type: string
                                  type: object
                                controllerManager:
                                  additionalProperties:
                                    type: string
                                  type: object
                                etcd:
                                  additionalProperties:
                                    type: string
                                  type: object
                                kubelet:
                                  additionalProperties:
                                    type: string
                                  type: object
                                scheduler:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                            id:
                              description: ID is unique to this trial. The agent runs
                                each once.
                              maxLength: 128
                              type: string
                            version:
                              pattern: ^v\d+\.\d+\.\d+[-+.\w]*$
                              type: string
                          required:
                          - id
                          - version
                          type: object
                      required:
                      - node
                      type: object
                    type: array
                required:
                - action
                - beginBy
                - id
                type: object
              trial:
                description: Trial is the latest that the host was asked to run.
                properties:
                  controlPlane:
                    description: ControlPlane has etcd, the API server, the controller
                      manager and the scheduler tried besides the kubelet.
                    type: boolean
                  flags:
                    description: Flags are those that each component gets besides
                      kubeadm's own, without their dashes.
                    properties:
                      apiServer:
                        additionalProperties:
                          type: string
                        type: object
                      controllerManager:
                        additionalProperties:
                          type: string
                        type: object
                      etcd:
                        additionalProperties:
                          type: string
                        type: object
                      kubelet:
                        additionalProperties:
                          type: string
                        type: object
                      scheduler:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                  id:
                    description: ID is unique to this trial. The agent runs each once.
                    maxLength: 128
                    type: string
                  version:
                    pattern: ^v\d+\.\d+\.\d+[-+.\w]*$
                    type: string
                required:
                - id
                - version
                type: object
            required:
            - clusterName
            - enrolmentID
            - machineID
            - markNamespace
            - role
            type: object
          status:
            default: {}
            description: HostStatus is what the agent says, and what the provider
              makes of it.
            properties:
              agent:
                description: An AgentReport is the agent's account of its host.
                properties:
                  address:
                    maxLength: 45
                    type: string
                  architecture:
                    description: Architecture is amd64 or arm64.
                    maxLength: 16
                    type: string
                  began:
                    description: Began is when the latest attempt at the bootstrap
                      did, by the management cluster's clock.
                    format: date-time
                    type: string
                  claimID:
                    description: ClaimID is the claim whose work is on the host. It
                      is empty on a clean host.
                    maxLength: 64
                    type: string
                  features:
                    description: Features names what the agent can do that the first
                      agents could not.
                    items:
                      maxLength: 64
                      type: string
                    maxItems: 64
                    type: array
                  gateway:
                    description: Gateway is set while the host is connected through
                      the gateway.
                    type: boolean
                  hardware:
                    description: Hardware is what a host is made of.
                    properties:
                      cpus:
                        type: integer
                      diskGiB:
                        description: DiskGiB is the size of the file system that has
                          /var/lib.
                        type: integer
                      gpus:
                        type: integer
                      memoryMiB:
                        type: integer
                      model:
                        description: Model is the vendor and the product, as the firmware
                          names them.
                        maxLength: 1024
                        type: string
                    type: object
                  keyID:
                    description: KeyID is the digest of the host's present key, by
                      which the gateway knows the host.
                    maxLength: 64
                    type: string
                  log:
                    description: Log is the end of the agent's log and of the output
                      of its commands, without secrets.
                    maxLength: 16384
                    type: string
                  move:
                    description: A MoveReport says how far a host is with a Move.
                      It passes once the host has saved its certificate.
                    properties:
                      id:
                        maxLength: 64
                        type: string
                      message:
                        maxLength: 1024
                        type: string
                      outcome:
                        description: Outcome is how a check ended. Only Fail keeps
                          a host from being claimed.
                        enum:
                        - pass
                        - warn
                        - fail
                        - skipped
                        type: string
                      request:
                        description: Request asks for the certificate, in PEM.
                        maxLength: 4096
                        type: string
                    type: object
                  node:
                    description: A NodeReport is what the last Update has made of
                      a node. It is zero for a node that is as it joined.
                    properties:
                      digest:
                        maxLength: 64
                        type: string
                      version:
                        maxLength: 64
                        type: string
                    type: object
                  observedGeneration:
                    description: ObservedGeneration is the spec that the agent has
                      acted on.
                    format: int64
                    type: integer
                  preflight:
                    items:
                      description: A CheckResult is the outcome of one preflight check.
                      properties:
                        fix:
                          maxLength: 1024
                          type: string
                        found:
                          maxLength: 1024
                          type: string
                        name:
                          maxLength: 64
                          type: string
                        needed:
                          maxLength: 1024
                          type: string
                        outcome:
                          description: Outcome is how a check ended. Only Fail keeps
                            a host from being claimed.
                          enum:
                          - pass
                          - warn
                          - fail
                          - skipped
                          type: string
                      required:
                      - name
                      - outcome
                      type: object
                    maxItems: 64
                    type: array
                  problem:
                    description: Problem is why the last step failed.
                    maxLength: 1024
                    type: string
                  restore:
                    description: A RestoreReport is how far the agent is with a Restore.
                    properties:
                      id:
                        maxLength: 128
                        type: string
                      inPlace:
                        description: InPlace is set if the host still has a control
                          plane's files, so that only etcd's data need change.
                        type: boolean
                      message:
                        maxLength: 1024
                        type: string
                      outcome:
                        description: Outcome is empty until the snapshot is unpacked,
                          and fail if the host cannot do that.
                        enum:
                        - pass
                        - warn
                        - fail
                        - skipped
                        type: string
                    type: object
                  selfUpdate:
                    description: A SelfUpdateReport is what came of the last AgentBuild.
                    properties:
                      outcome:
                        description: Outcome is empty until the new agent has reported,
                          and fail if the host has gone back to the old one.
                        enum:
                        - pass
                        - warn
                        - fail
                        - skipped
                        type: string
                      sha256:
                        maxLength: 64
                        type: string
                    type: object
                  state:
                    description: AgentState is how far the agent has come with a claim.
                    enum:
                    - Clean
                    - Installing
                    - Installed
                    - Bootstrapping
                    - Joined
                    - Failed
                    - Wiping
                    - Left
                    type: string
                  task:
                    description: A TaskReport is how far the agent is with a Task.
                    properties:
                      id:
                        maxLength: 128
                        type: string
                      message:
                        description: Message says what the host is doing, or why the
                          task did not pass.
                        maxLength: 1024
                        type: string
                      outcome:
                        description: |-
                          Outcome is empty while the task runs. It is fail if a component did not come up, and skipped if the
                          host could not set the task up.
                        enum:
                        - pass
                        - warn
                        - fail
                        - skipped
                        type: string
                      restarted:
                        description: Restarted is when the task stopped the kubelet,
                          in seconds since 1970 by the host's own clock.
                        format: int64
                        type: integer
                    type: object
                  trial:
                    description: A TrialReport is how far the agent is with a Trial.
                    properties:
                      id:
                        maxLength: 128
                        type: string
                      message:
                        description: Message says why it did not pass, in the component's
                          own words if there are any.
                        maxLength: 1024
                        type: string
                      outcome:
                        description: |-
                          Outcome is empty while the trial runs. It is fail if a component did not come up, and skipped
                          if the host could not set the trial up.
                        enum:
                        - pass
                        - warn
                        - fail
                        - skipped
                        type: string
                    type: object
                  version:
                    maxLength: 64
                    type: string
                type: object
              message:
                description: Message explains the phase.
                maxLength: 4096
                type: string
              phase:
                description: HostPhase sums a host up in a word.
                type: string
              silent:
                description: Silent is set while the host's Lease has run out, whatever
                  its phase.
                type: boolean
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
