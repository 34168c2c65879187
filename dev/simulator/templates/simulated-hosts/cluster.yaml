apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: ${CLUSTER_NAME}
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SimulatedCluster, name: "${CLUSTER_NAME}"}
  controlPlaneRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SimulatedControlPlane, name: "${CLUSTER_NAME}"}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: SimulatedCluster
metadata:
  name: ${CLUSTER_NAME}
spec:
  # Cluster API needs one. Only the kubeconfig's is ever dialled.
  controlPlaneEndpoint: {host: 127.0.0.1, port: 1}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: SimulatedControlPlane
metadata:
  name: ${CLUSTER_NAME}
spec:
  replicas: ${CONTROL_PLANE_MACHINE_COUNT}
  version: ${KUBERNETES_VERSION}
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
      bootstrap: {dataSecretName: none}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SlipwayMachineTemplate, name: "${CLUSTER_NAME}-workers"}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: SlipwayMachineTemplate
metadata:
  name: ${CLUSTER_NAME}-workers
spec:
  template:
    spec: {}
