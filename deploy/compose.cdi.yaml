# For a host that offers its GPUs through CDI alone, where `up` says "could not select device driver":
#   sudo nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml
#   docker compose -f compose.yaml -f compose.cdi.yaml --profile gpu up --wait
services:
  nim:
    deploy:
      resources:
        reservations:
          devices: !override
            - {driver: cdi, device_ids: ["${NIM_CDI_DEVICE:-nvidia.com/gpu=all}"], capabilities: [gpu]}
