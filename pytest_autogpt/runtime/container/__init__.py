"""Running commands in the project's own image, with Podman or Docker."""
