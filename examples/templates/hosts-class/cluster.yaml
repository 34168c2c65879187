apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: ${CLUSTER_NAME}
spec:
  topology:
    classRef: {name: hosts}
    version: ${KUBERNETES_VERSION}
    controlPlane:
      replicas: ${CONTROL_PLANE_MACHINE_COUNT}
    variables:
      - {name: site, value: "${SITE:=main}"}
    workers:
      machineDeployments:
        - class: worker
          name: workers
          replicas: ${WORKER_MACHINE_COUNT}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: SlipwayHostPolicy
metadata:
  name: ${CLUSTER_NAME}
spec:
  bridgeNetwork: true
