# What `throughline controller policy` writes, and `throughline agent --policy` enforces.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sharedpolicies.policy.throughline.test
spec:
  group: policy.throughline.test
  scope: Cluster
  names: {kind: SharedPolicy, listKind: SharedPolicyList, plural: sharedpolicies, singular: sharedpolicy}
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Namespace of first user, type: string, jsonPath: ".spec.users[0].namespace"}
        - {name: First user, type: string, jsonPath: ".spec.users[0].name"}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            The rules that some NetworkPolicies share, named by their hash. The object named
            "complete" has no rules: it says that every NetworkPolicy has been translated.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              properties:
                ingress: &direction
                  description: If present, the users' pods are isolated in this direction, but for the rules.
                  type: object
                  properties:
                    rules:
                      type: array
                      items:
                        type: object
                        properties:
                          peers:
                            description: The name of an AddressSet. Without one, every address.
                            type: string
                            pattern: ^set-[0-9a-f]{32}$
                          protocol: &protocol {type: string, enum: [TCP, UDP, SCTP]}
                          port: &port {type: integer, format: int32, minimum: 1, maximum: 65535}
                          endPort: *port
                          portName: &portName {type: string, maxLength: 15, pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"}
                        x-kubernetes-validations:
                          - rule: has(self.protocol) || !(has(self.port) || has(self.portName))
                            message: a port needs a protocol
                          - rule: "!(has(self.port) && has(self.portName))"
                            message: a port has a number or a name, not both
                          - rule: "!has(self.endPort) || has(self.port) && self.endPort >= self.port"
                            message: endPort needs a port that is no higher
                      maxItems: 65536
                egress: *direction
                users:
                  description: The NetworkPolicies, each with the label selector of its pods.
                  type: array
                  items:
                    type: object
                    required: [namespace, name]
                    properties:
                      namespace: {type: string, minLength: 1, maxLength: 63}
                      name: {type: string, minLength: 1, maxLength: 253}
                      pods: {type: string}
                rejected:
                  description: The malformed NetworkPolicies. Only the object named "complete" has it.
                  type: array
                  items:
                    type: object
                    required: [namespace, name, reason]
                    properties:
                      namespace: {type: string}
                      name: {type: string}
                      reason: {type: string}
