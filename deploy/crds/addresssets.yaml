# What `throughline controller policy` writes, and `throughline agent --policy` enforces.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addresssets.policy.throughline.test
spec:
  group: policy.throughline.test
  scope: Cluster
  names: {kind: AddressSet, listKind: AddressSetList, plural: addresssets, singular: addressset}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: The addresses of a rule's peers, in both families, named by the hash of its query.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [query]
              properties:
                query:
                  type: object
                  required: [peers]
                  properties:
                    peers:
                      description: Each is an address block, or the pods that two label selectors pick.
                      type: array
                      minItems: 1
                      items:
                        type: object
                        properties:
                          namespaces: {type: string}
                          pods: {type: string}
                          cidr: {type: string, format: cidr}
                          except: {type: array, items: {type: string, format: cidr}}
                    protocol: {type: string, enum: [TCP, UDP, SCTP]}
                    portName: {type: string, maxLength: 15, pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"}
                  x-kubernetes-validations:
                    - rule: has(self.protocol) == has(self.portName)
                      message: protocol and portName go together
                members:
                  description: Addresses and CIDRs or, for a named port, addresses with its number.
                  type: array
                  items: {type: string, maxLength: 64, pattern: '^[][0-9a-f.:]+(/[0-9]{1,3})?$'}
