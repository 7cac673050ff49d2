# Runs the gpu profile with no GPU: the mock, which is slow to load, takes NIM's place.
services:
  nim:
    image: !reset null
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [mock, --host, 0.0.0.0, --load-seconds, "5"]
    deploy: !reset null
    healthcheck: {interval: 1s}
