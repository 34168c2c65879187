---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
  name: slipwayclustertemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: SlipwayClusterTemplate
    listKind: SlipwayClusterTemplateList
    plural: slipwayclustertemplates
    singular: slipwayclustertemplate
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A SlipwayClusterTemplate is what a ClusterClass makes a SlipwayCluster
          from.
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
            description: ClusterTemplateSpec holds the template.
            properties:
              template:
                description: ClusterTemplate is a SlipwayCluster to be.
                properties:
                  metadata:
                    description: TemplateMetadata passes to the objects made from
                      a template.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                  spec:
                    description: ClusterSpec says where the cluster's API is.
                    properties:
                      controlPlaneEndpoint:
                        description: |-
                          ControlPlaneEndpoint defaults to the Cluster's, then to the policy's floating address, and
                          then to the address of a control-plane host.
                        properties:
                          host:
                            type: string
                          port:
                            format: int32
                            type: integer
                        required:
                        - host
                        - port
                        type: object
                      endpointHost:
                        description: |-
                          EndpointHost names the host whose own address is the endpoint. No other host can be a control
                          plane of the cluster.
                        type: string
                    type: object
                required:
                - spec
                type: object
            required:
            - template
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
