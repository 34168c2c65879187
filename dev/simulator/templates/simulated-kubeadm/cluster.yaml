apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: ${CLUSTER_NAME}
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SimulatedCluster, name: "${CLUSTER_NAME}"}
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: "${CLUSTER_NAME}-control-plane"}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: SimulatedCluster
metadata:
  name: ${CLUSTER_NAME}
spec:
  # Cluster API needs one. Only the kubeconfig's is ever dialled.
  controlPlaneEndpoint: {host: 127.0.0.1, port: 1}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: ${CLUSTER_NAME}-control-plane
spec:
  replicas: ${CONTROL_PLANE_MACHINE_COUNT}
  version: ${KUBERNETES_VERSION}
  machineTemplate:
    spec:
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SlipwayMachineTemplate, name: "${CLUSTER_NAME}-control-plane"}
  kubeadmConfigSpec:
    initConfiguration: {nodeRegistration: {name: simulated}}
    joinConfiguration: {nodeRegistration: {name: simulated}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: SlipwayMachineTemplate
metadata:
  name: ${CLUSTER_NAME}-control-plane
spec:
  template:
    spec: {}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: ${CLUSTER_NAME}-workers
  annotations:
    machineset.cluster.x-k8s.io/skip-preflight-checks: All
spec:
  clusterName: ${CLUSTER_NAME}
  replicas: ${WORKER_MACHINE_COUNT}
  selector: {}
  template:
    spec:
      clusterName: ${CLUSTER_NAME}
      version: ${KUBERNETES_VERSION}
      # The configuration takes the pool's flags, and is never used: simulated hosts need no bootstrap data.
      bootstrap:
        dataSecretName: none
        configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: "${CLUSTER_NAME}-workers"}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SlipwayMachineTemplate, name: "${CLUSTER_NAME}-workers"}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: SlipwayMachineTemplate
metadata:
  name: ${CLUSTER_NAME}-workers
spec:
  template:
    spec: {}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: ${CLUSTER_NAME}-workers
spec:
  template:
    spec:
      joinConfiguration: {nodeRegistration: {name: simulated}}
