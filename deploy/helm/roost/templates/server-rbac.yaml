{{- define "roost.serverRules" -}}
- {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
- {apiGroups: [resource.k8s.io], resources: [resourceslices, resourceclaims, deviceclasses], verbs: [list, watch]}
- {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
# The objects that say how many pods a gang has.
- {apiGroups: [scheduling.k8s.io, scheduling.x-k8s.io, scheduling.volcano.sh], resources: [podgroups], verbs: [list, watch]}
- {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [list, watch]}
- {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [list, watch]}
- {apiGroups: [kubeflow.org], resources: [pytorchjobs, tfjobs, mpijobs, xgboostjobs, paddlejobs, jaxjobs], verbs: [list, watch]}
- {apiGroups: [ray.io], resources: [rayclusters], verbs: [list, watch]}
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
