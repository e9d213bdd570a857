{{- define "roost.serverRules" -}}
- {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
- {apiGroups: [resource.k8s.io], resources: [resourceslices, resourceclaims], verbs: [list, watch]}
{{- if eq .Values.mode "active" }}
- {apiGroups: [resource.k8s.io], resources: [resourceclaimtemplates], verbs: [get]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
{{ include "roost.freeing" . }}
{{- end }}
{{- end }}
{{ include "roost.account" (dict "root" . "name" .Release.Name "rules" (include "roost.serverRules" .)) }}
{{- if eq .Values.mode "active" }}
---
{{ include "roost.leaseRole" (dict "root" . "name" .Release.Name "verbs" (list "get" "update")) }}
{{- end }}
