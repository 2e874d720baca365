name: traefik
