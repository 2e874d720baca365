# Traefik as a Gateway implementation: throughline run --target traefik:SOURCE
format: 2
name: traefik
roles: [gateway]
features: [HTTPRouteMethodMatching, HTTPRouteQueryParamMatching, TLSRoute, TLSRouteModeTerminate]
controllerName: traefik.io/gateway-controller
command: [traefik, --configFile=$(FILES)/traefik.yaml]
versionCommand: [traefik, version]
ready:
  http: http://127.0.0.1:8099/ping
files:
  traefik.yaml: |
    global: {checkNewVersion: false, sendAnonymousUsage: false}
    log: {level: INFO, noColor: true}
    ping: {entryPoint: ping}
    # A listener needs an entry point on its port. The catalog uses the first four, and the canary the fifth.
    entryPoints:
      web: {address: ":80"}
      alternative: {address: ":8080"}
      secure: {address: ":443"}
      passthrough: {address: ":8443"}
      canary: {address: ":9080"}
      ping: {address: "127.0.0.1:8099"}
    providers:
      providersThrottleDuration: 50ms
      kubernetesGateway:
        statusAddress: {ip: "$(NODE_IP)"}
# Traefik waits until it can list these too.
customResources:
  - {name: grpcroutes.gateway.networking.k8s.io, kind: GRPCRoute, versions: [v1], namespaced: true, status: true}
  - {name: tlsroutes.gateway.networking.k8s.io, kind: TLSRoute, versions: [v1], namespaced: true, status: true}
  - {name: backendtlspolicies.gateway.networking.k8s.io, kind: BackendTLSPolicy, versions: [v1], namespaced: true, status: true}
