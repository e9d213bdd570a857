{{- if eq .Values.mode "active" }}
{{- $name := printf "%s-watchdog" .Release.Name }}
{{- $rules := printf "%s\n%s" (include "roost.freeing" .) `- {apiGroups: [""], resources: [events], verbs: [create, patch]}` }}
{{ include "roost.account" (dict "root" . "name" $name "rules" $rules) }}
---
{{ include "roost.leaseRole" (dict "root" . "name" $name "verbs" (list "get")) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "roost.labels" (list . "watchdog") | nindent 4 }}
spec:
  replicas: {{ .Values.watchdog.replicas }}
  selector:
    matchLabels: {{- include "roost.labels" (list . "watchdog") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "roost.labels" (list . "watchdog") | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "roost.pod" . | nindent 6 }}
      {{- include "roost.apart" . | nindent 6 }}
      containers:
        - name: watchdog
          {{- include "roost.container" . | nindent 10 }}
          args:
            - watchdog
            - --lease={{ .Release.Namespace }}/{{ .Release.Name }}
            - --grace={{ .Values.watchdog.grace }}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
{{- end }}
