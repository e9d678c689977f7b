{{- range $shard := .Values.shards }}
{{- $name := printf "%s-%v" $.Release.Name $shard }}
{{- $labels := dict "app.kubernetes.io/name" $.Chart.Name "app.kubernetes.io/instance" $.Release.Name "occ.dev/operator-id" (toString $shard) }}
{{- $scope := $.Values.scope }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ toJson $labels }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  replicas: {{ $.Values.replicas }}
  selector:
    matchLabels: {{ toJson $labels }}
  template:
    metadata:
      labels: {{ toJson $labels }}
    spec:
      serviceAccountName: {{ $name }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ $.Values.image | quote }}
          args:
            - --listen=0.0.0.0:8080
            {{- if $.Values.migrate }}
            - --migrate
            {{- end }}
            {{- if $.Values.writerLock }}
            - --writer-lock
            {{- end }}
            {{- if not $.Values.rollBack }}
            - --roll-back=false
            {{- end }}
            {{- if $.Values.webhook.enabled }}
            - --webhook-listen=0.0.0.0:9443
            - --webhook-service={{ $name }}
            - --webhook-name={{ $name }}
            {{- with $.Values.webhook.tlsSecret }}
            - --webhook-tls-secret={{ . }}
            {{- end }}
            {{- end }}
          env:
            - name: OPERATOR_ID
              value: {{ quote $shard }}
            - name: WATCH_NAMESPACE
              value: {{ empty $scope.namespaces | ternary "" (append $scope.namespaces $.Release.Namespace | join ",") | quote }}
            - name: WATCH_NAMESPACE_SELECTOR
              value: {{ quote $scope.selector }}
            - name: WATCH_NAMESPACE_ALLOW
              value: {{ join "," $scope.allow | quote }}
            - name: WATCH_NAMESPACE_DENY
              value: {{ join "," $scope.deny | quote }}
          ports:
            - {name: http, containerPort: 8080}
            {{- if $.Values.webhook.enabled }}
            - {name: webhook, containerPort: 9443}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          resources: {{ toJson $.Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
{{- end }}
