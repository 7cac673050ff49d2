{{- define "nimkit.check.command" }}
{{- range $key, $items := dict "customCommand" .Values.customCommand "customArgs" .Values.customArgs "gateway.extraArgs" .Values.gateway.extraArgs }}
  {{- range $items }}
    {{- with regexFind `^--?[a-zA-Z][\w.-]*\s` . | trim }}
      {{ $key }} has {{ . }} and its value in one item: make them two, or write {{ . }}=VALUE.
    {{- end }}
  {{- end }}
{{- end }}
{{- with .Values.customCommand }}
  {{- if regexMatch `\s` (first .) }}
    customCommand starts with several words in one item: give the program and each argument an item.
  {{- end }}
  {{- include "nimkit.check.shell" (concat . (include "nimkit.serverArgs" $ | fromYamlArray)) }}
{{- end }}
{{- end }}

{{/* Takes a command line. `sh -c` gives the item after its script to $0, and the rest only to a script that asks. */}}
{{- define "nimkit.check.shell" }}
{{- $shell := false }}
{{- $rest := list }}
{{- range $index, $word := . }}
  {{- if and $shell (not $rest) (regexMatch `^-[a-z]*c[a-z]*$` $word) }}{{ $rest = slice $ (add1 $index) }}{{ end }}
  {{- /* A shell's own options are dashes and what follows -o; any other word is a script's file. */}}
  {{- $shell = or (regexMatch `^(a|ba|da|k|z)?sh$` (base $word)) (and $shell (regexMatch `^[-+]|^(pipefail|errexit|nounset|xtrace)$` $word)) }}
{{- end }}
{{- if eq (first $rest | toString) "--" }}{{ $rest = rest $rest }}{{ end }}
{{- $flags := list }}
{{- range rest $rest }}
  {{- with regexFind `^(--?[a-zA-Z][\w.-]*|nim-serve-ray$)` . }}{{ $flags = append $flags . }}{{ end }}
{{- end }}
{{- if $flags }}
  {{- $script := first $rest }}
  {{- if not (regexMatch `\$\{?[@*]` $script) }}
    customCommand runs a shell that would drop {{ join ", " $flags }}: end the script with "$@", and put one more item after it, such as "sh", for $0.
  {{- else if and (hasPrefix (first $flags) (index $rest 1)) (not (regexMatch `\$\{?0` $script)) }}
    customCommand runs a shell that would take {{ first $flags }} for $0: put one more item after the script, such as "sh".
  {{- end }}
{{- end }}
{{- end }}
