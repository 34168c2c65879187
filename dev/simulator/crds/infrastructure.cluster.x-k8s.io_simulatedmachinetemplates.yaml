---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
  name: simulatedmachinetemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    kind: SimulatedMachineTemplate
    listKind: SimulatedMachineTemplateList
    plural: simulatedmachinetemplates
    singular: simulatedmachinetemplate
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A SimulatedMachineTemplate is what SimulatedMachines are made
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
            description: MachineTemplateSpec holds the template.
            properties:
              template:
                description: MachineTemplate is a SimulatedMachine to be.
                properties:
                  spec:
                    description: MachineSpec is what a machine is made as.
                    properties:
                      fault:
                        description: Fault keeps the machine from ever starting, and
                          is given as the reason.
                        type: string
                      providerID:
                        type: string
                      size:
                        description: Size means nothing, but a change of it replaces
                          machines.
                        enum:
                        - small
                        - large
                        type: string
                    required:
                    - size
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
