{{- define "nimkit.check.images" }}
{{- $image := .Values.image }}
{{- if not (kindIs "string" ($image.tag | default "")) }}
  image.tag must be in quotes (or given with --set-string): YAML reads 1.10 as 1.1, which is an older release.
{{- else if not (or (include "nimkit.tag" .) $image.digest) }}
  image.tag is needed for {{ $image.repository }}: each model has its own releases.
{{- else if hasPrefix "sha256:" (include "nimkit.tag" .) }}
  image.tag holds a digest: move it to image.digest.
{{- else if not (include "nimkit.generation" .) }}
  image.tag "{{ $image.tag }}" does not tell whether this is NIM 1.x or 2.x: set image.generation to 1 or 2.
{{- end }}
{{- range $part := list "mock" "gateway" }}
  {{- $values := get $.Values $part }}
  {{- $name := print "registry.example.com/nimkit:" $.Chart.Version }}
  {{- if and $values.enabled (not $values.image.repository) }}
    {{ $part }}.image.repository is needed, since no image of nimkit is published. In nimkit's source folder, run `docker build -f deploy/Dockerfile -t {{ $name }} .` and `docker push {{ $name }}` with your own registry, then set {{ $part }}.image.repository and {{ $part }}.image.tag.
  {{- end }}
{{- end }}
{{- end }}
