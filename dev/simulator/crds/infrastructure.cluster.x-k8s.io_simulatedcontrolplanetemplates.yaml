---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
  name: simulatedcontrolplanetemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    kind: SimulatedControlPlaneTemplate
    listKind: SimulatedControlPlaneTemplateList
    plural: simulatedcontrolplanetemplates
    singular: simulatedcontrolplanetemplate
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A SimulatedControlPlaneTemplate is what a ClusterClass makes
          a SimulatedControlPlane from.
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
            description: ControlPlaneTemplateSpec holds the template.
            properties:
              template:
                description: ControlPlaneTemplate is a SimulatedControlPlane to be.
                  The Cluster's topology replaces all of its spec.
                properties:
                  spec:
                    description: ControlPlaneSpec is how many machines there are to
                      be.
                    properties:
                      replicas:
                        format: int32
                        type: integer
                      version:
                        type: string
                    required:
                    - replicas
                    - version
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
