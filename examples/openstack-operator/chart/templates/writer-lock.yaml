{{- if .Values.writerLock }}
{{- $writers := list }}
{{- range .Values.shards }}
{{- $writers = append $writers (printf "system:serviceaccount:%s:%s-%v" $.Release.Namespace $.Release.Name .) }}
{{- end }}
{{- range (.Files.Get "rules.json" | fromJson).writerLock }}
---
{{ toJson . | replace "WRITERS" (join `\",\"` $writers) | fromJson | toYaml }}
{{- end }}
{{- end }}
