apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: networkservices.networking.throughline.test
spec:
  group: networking.throughline.test
  scope: Namespaced
  names:
    kind: NetworkService
    listKind: NetworkServiceList
    plural: networkservices
    singular: networkservice
    shortNames: [netsvc]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Family, type: string, jsonPath: .status.family}
        - {name: Endpoints, type: integer, jsonPath: .status.endpoints}
        - {name: Shards, type: integer, jsonPath: .status.shards}
        - {name: Programmed, type: string, jsonPath: '.status.conditions[?(@.type=="Programmed")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A set of servers in several locations, which an HTTPRoute can name as a backend.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 63}
            spec:
              type: object
              required: [ports]
              properties:
                ports:
                  description: The ports on which every member listens.
                  type: array
                  minItems: 1
                  maxItems: 16
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  x-kubernetes-validations:
                    - rule: self.all(a, self.exists_one(b, a.port == b.port))
                      message: each port number may be given once
                  items:
                    type: object
                    required: [name, port]
                    properties:
                      name: {type: string, maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
                      port: {type: integer, format: int32, minimum: 1, maximum: 65535}
                      appProtocol:
                        description: What the members speak. A port with https is refused, in the status.
                        type: string
                        enum: [http, https]
                members:
                  type: array
                  maxItems: 5000
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string, maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
                      ipv4: {type: string, format: ipv4, maxLength: 15}
                      ipv6: {type: string, format: ipv6, maxLength: 45}
                      location:
                        description: Where the member is, from the widest area to the narrowest, such as eu.de.fra.
                        type: string
                        maxLength: 63
                        pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'
                      ready:
                        description: Whether the member takes requests. One that does not keeps its place.
                        type: boolean
                        default: true
            status:
              type: object
              properties:
                family: {type: string, enum: [IPv4, IPv6]}
                endpoints: {type: integer, format: int32, minimum: 0}
                shards: {type: integer, format: int32, minimum: 0}
                conditions:
                  type: array
                  maxItems: 8
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string, maxLength: 316}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string, minLength: 1, maxLength: 1024}
                      message: {type: string, maxLength: 32768}
                      observedGeneration: {type: integer, format: int64, minimum: 0}
                      lastTransitionTime: {type: string, format: date-time}
