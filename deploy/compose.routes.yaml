# The gateway with several models and teams. It reads routes.yaml and keys from a folder, and follows their edits:
#   docker compose -f compose.yaml -f compose.routes.yaml --profile gpu --profile gateway up --wait
services:
  gateway:
    command:
      - gateway
      - --routes=/etc/nimkit/routes.yaml
      - --keys-file=/etc/nimkit/keys
      - --host=0.0.0.0
      - --port=8080
      - --metrics-port=9090
    volumes:
      # The folder, since a file that is mounted alone keeps its old content when an editor replaces it.
      - {type: bind, source: ./gateway, target: /etc/nimkit, read_only: true}
