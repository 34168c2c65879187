apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: hosts
spec:
  infrastructure:
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1, kind: SlipwayClusterTemplate, name: hosts}
  controlPlane:
    templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlaneTemplate, name: hosts}
    machineInfrastructure:
      templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1, kind: SlipwayMachineTemplate, name: hosts}
  workers:
    machineDeployments:
      - class: worker
        metadata:
          annotations:
            machineset.cluster.x-k8s.io/skip-preflight-checks: ControlPlaneIsStable
        bootstrap:
          templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, name: hosts}
        infrastructure:
          templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1, kind: SlipwayMachineTemplate, name: hosts}
  variables:
    - name: site
      required: true
      schema:
        openAPIV3Schema: {type: string, pattern: "^[a-z0-9-]+$"}
  patches:
    - name: site
      definitions:
        - selector:
            apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
            kind: KubeadmConfigTemplate
            matchResources:
              machineDeploymentClass: {names: [worker]}
          jsonPatches:
            - op: add
              path: /spec/template/spec/files
              valueFrom:
                template: '[{path: /etc/site, content: "{{ .site }}"}]'
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: SlipwayClusterTemplate
metadata:
  name: hosts
spec:
  template:
    spec: {}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: SlipwayMachineTemplate
metadata:
  name: hosts
spec:
  template:
    spec: {}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata:
  name: hosts
spec:
  template:
    spec:
      kubeadmConfigSpec:
        clusterConfiguration:
          caCertificateValidityPeriodDays: 36500
        initConfiguration:
          localAPIEndpoint: &api
            advertiseAddress: "{{ ds.meta_data.local_ipv4 }}"
          nodeRegistration: &node
            name: "{{ ds.meta_data.hostname }}"
            criSocket: unix:///run/containerd/containerd.sock
        joinConfiguration:
          controlPlane:
            localAPIEndpoint: *api
          nodeRegistration: *node
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: hosts
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          name: "{{ ds.meta_data.hostname }}"
          criSocket: unix:///run/containerd/containerd.sock
