apiVersion: v1
kind: Secret
metadata: {name: bootstrap}
stringData: {kubeconfig: {{ .Values.global.bootstrapKubeconfig.kubeconfig | quote }}}
