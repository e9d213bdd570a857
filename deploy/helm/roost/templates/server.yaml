{{- $active := eq .Values.mode "active" }}
{{- $token := printf "%s-token" .Release.Name }}
{{- if not .Values.tokenSecret }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $token }}
  namespace: {{ .Release.Namespace }}
data:
  token: {{ dig "data" "token" (randAlphaNum 40 | b64enc) (lookup "v1" "Secret" .Release.Namespace $token) }}
---
{{- end }}
{{- if .Values.accounts }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-accounts
  namespace: {{ .Release.Namespace }}
data:
  accounts.csv: |
    account,weight,quota
    {{- range $name, $account := .Values.accounts }}
    {{ $name }},{{ $account.weight }},{{ $account.quota }}
    {{- end }}
---
{{- end }}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "roost.labels" (list . "server") | nindent 4 }}
spec:
  selector: {{- include "roost.labels" (list . "server") | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "roost.labels" (list . "server") | nindent 4 }}
spec:
  serviceName: {{ .Release.Name }}
  replicas: {{ .Values.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "roost.labels" (list . "server") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "roost.labels" (list . "server") | nindent 8 }}
      {{- with .Values.accounts }}
      annotations:
        # Accounts are read once, so a change must restart the server.
        roost/accounts: {{ toJson . | sha256sum | quote }}
      {{- end }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      {{- include "roost.pod" . | nindent 6 }}
      {{- include "roost.apart" . | nindent 6 }}
      containers:
        - name: roost
          {{- include "roost.container" . | nindent 10 }}
          args:
            - serve
            - --kubernetes
            - --mode={{ .Values.mode }}
            - --listen=:8080
            - --data=/var/lib/roost
            - --policy={{ .Values.policy }}
            - --max-wait={{ .Values.maxWait }}
            {{- if not (kindIs "invalid" .Values.guardShare) }}
            - --guard-share={{ .Values.guardShare }}
            {{- end }}
            {{- if .Values.fairShare }}
            - --fair-share
            {{- end }}
            {{- if .Values.accounts }}
            - --accounts=/etc/roost/accounts/accounts.csv
            {{- end }}
            {{- range $flag := list "checkpoint" "candidate" }}
            {{- with get $.Values $flag }}
            {{- $_ := required (printf "%s: it names a key of filesConfigMap, which is not set" $flag) $.Values.filesConfigMap }}
            - --{{ $flag }}=/etc/roost/files/{{ . }}
            {{- end }}
            {{- end }}
            {{- with .Values.schedulerNames }}
            - --scheduler-names={{ join "," . }}
            {{- end }}
            {{- with .Values.rackLabel }}
            - --rack-label={{ . }}
            {{- end }}
            - --default-duration={{ .Values.defaultDuration }}
            {{- if $active }}
            - --lease={{ .Release.Namespace }}/{{ .Release.Name }}
            - --webhook-listen=:{{ .Values.webhook.port }}
            - --webhook-certs=/etc/roost/webhook
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: ROOST_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ .Values.tokenSecret | default $token }}, key: token}
          ports:
            - {name: http, containerPort: 8080}
            {{- if $active }}
            - {name: webhook, containerPort: {{ .Values.webhook.port }}}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/roost}
            - {name: files, mountPath: /etc/roost/files, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.accounts }}
            - {name: accounts, mountPath: /etc/roost/accounts, readOnly: true}
            {{- end }}
            {{- if $active }}
            - {name: webhook, mountPath: /etc/roost/webhook, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if .Values.accounts }}
        - {name: accounts, configMap: {name: {{ .Release.Name }}-accounts}}
        {{- end }}
        {{- if .Values.filesConfigMap }}
        - {name: files, configMap: {name: {{ .Values.filesConfigMap }}}}
        {{- else }}
        - {name: files, emptyDir: {}}
        {{- end }}
        {{- if $active }}
        - {name: webhook, secret: {secretName: {{ .Release.Name }}-webhook}}
        {{- end }}
        {{- if not .Values.persistence.enabled }}
        - {name: data, emptyDir: {}}
        {{- end }}
  {{- if .Values.persistence.enabled }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.persistence.size }}}
  {{- end }}
