{{- /* Each check writes one line for each problem, so that a single render reports them all. */}}
{{- $problems := list }}
{{- range $check := list "keys" "images" "settings" "environment" "gpus" "storage" "workload" "network" }}
{{- range include (print "nimkit.check." $check) $ | splitList "\n" }}
{{- if trim . }}{{ $problems = append $problems (trim .) }}{{ end }}
{{- end }}
{{- end }}
{{- if $problems }}
{{- fail (print "these values cannot work:\n- " (join "\n- " $problems)) }}
{{- end }}
