---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
  name: simulatedcontrolplanes.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    kind: SimulatedControlPlane
    listKind: SimulatedControlPlaneList
    plural: simulatedcontrolplanes
    singular: simulatedcontrolplane
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A SimulatedControlPlane keeps a number of simulated machines
          at a version.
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
            description: ControlPlaneSpec is how many machines there are to be.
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
          status:
            description: ControlPlaneStatus is what Cluster API reads.
            properties:
              availableReplicas:
                format: int32
                type: integer
              initialization:
                description: ControlPlaneInitialization says whether the API answers.
                properties:
                  controlPlaneInitialized:
                    type: boolean
                required:
                - controlPlaneInitialized
                type: object
              observedGeneration:
                format: int64
                type: integer
              readyReplicas:
                format: int32
                type: integer
              replicas:
                format: int32
                type: integer
              upToDateReplicas:
                format: int32
                type: integer
              version:
                type: string
            required:
            - availableReplicas
            - initialization
            - observedGeneration
            - readyReplicas
            - replicas
            - upToDateReplicas
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
