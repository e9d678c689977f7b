{{- $rules := .Files.Get "rules.json" | fromJson }}
{{- $name := .Release.Name }}
{{- $subjects := list }}
{{- range .Values.shards }}
{{- $subjects = append $subjects (dict "kind" "ServiceAccount" "name" (printf "%s-%v" $name .) "namespace" $.Release.Namespace) }}
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name | quote }}
rules: {{ toJson $rules.namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-home
  namespace: {{ .Release.Namespace | quote }}
rules: {{ toJson $rules.home }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-home
  namespace: {{ .Release.Namespace | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-home}
subjects: {{ toJson $subjects }}
{{- if or .Values.scope.namespaces .Values.scope.selector }}
{{- range append .Values.scope.namespaces .Release.Namespace | uniq }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name | quote }}
  namespace: {{ quote . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name | quote }}}
subjects: {{ toJson $subjects }}
{{- end }}
{{- else }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name | quote }}}
subjects: {{ toJson $subjects }}
{{- end }}
{{- if .Values.scope.selector }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-discovery
rules: {{ toJson $rules.discovery }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-discovery
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-discovery}
subjects: {{ toJson $subjects }}
{{- end }}
