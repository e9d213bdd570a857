{{- /*
A gate never expires, so this job removes them all once the webhook is gone:
after an uninstall, and after an upgrade or a rollback to shadow mode. Its account
exists only while it runs. A rollback runs the hooks of the revision that it
returns to, so every installed one has it. `helm template` sees no cluster, and
leaves it out of shadow mode.
*/}}
{{- $name := printf "%s-ungate" .Release.Name }}
{{- $when := "post-delete" }}
{{- if eq .Values.mode "shadow" }}
{{- $wasActive := lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" .Release.Name }}
{{- $installed := lookup "v1" "Namespace" "" "default" }}
{{- $when = list (ternary "" "post-upgrade" (empty $wasActive)) (ternary "" "post-rollback" (empty $installed)) | compact | join "," }}
{{- end }}
{{- if $when }}
{{- $hook := dict "helm.sh/hook" $when "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{ include "roost.account" (dict "root" . "name" $name "rules" (include "roost.freeing" .) "annotations" $hook) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  annotations: {{ toJson (merge (dict "helm.sh/hook-weight" "1") $hook) }}
spec:
  template:
    metadata:
      labels: {{- include "roost.labels" (list . "ungate") | nindent 8 }}
    spec:
      restartPolicy: OnFailure
      serviceAccountName: {{ $name }}
      {{- include "roost.pod" . | nindent 6 }}
      containers:
        - name: ungate
          {{- include "roost.container" . | nindent 10 }}
          args: [ungate]
{{- end }}
