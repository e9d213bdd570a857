{{- if eq .Values.mode "active" }}
{{- $name := printf "%s-webhook" .Release.Name }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- /* An upgrade keeps the certificate. Delete the Secret first to get a new one. */}}
{{- $pem := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $pem }}
{{- $ca := genCA (printf "%s-ca" $name) 3650 }}
{{- $leaf := genSignedCert $name nil (list $host) 3650 $ca }}
{{- $pem = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
data: {{ toJson $pem }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
spec:
  selector: {{- include "roost.labels" (list . "server") | nindent 4 }}
  ports:
    - {name: webhook, port: {{ .Values.webhook.port }}, targetPort: webhook}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ .Release.Name }}
webhooks:
  - name: {{ $host }}
    # Without Roost, pods are admitted as they are.
    failurePolicy: Ignore
    timeoutSeconds: 5
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: {{ $name }}, namespace: {{ .Release.Namespace }}, port: {{ .Values.webhook.port }}}
      caBundle: {{ get $pem "ca.crt" }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
    namespaceSelector:
      matchLabels: {roost/enabled: "true"}
    objectSelector:
      matchExpressions:
        - {key: roost/enabled, operator: NotIn, values: ["false"]}
{{- end }}
