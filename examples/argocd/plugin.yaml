# A config management plugin. Mount this at /home/argocd/cmp-server/config/plugin.yaml, in a repo-server sidecar whose
# image has weft, and helm and kustomize if your applications use them. An Application names it in `spec.source.plugin`.
apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: weft
spec:
  generate:
    command: [sh, -c]
    args:
      # The pipeline is the sidecar's, so that no application can leave it out. An application in a namespace of its
      # own is named NAMESPACE_NAME. $WEFT_PLUGINS can list several directories, with `:` between them.
      - |
        set -f --
        directories="${WEFT_PLUGINS:-/etc/weft/plugins}"
        if [ -d "$directories" ]; then IFS=; else IFS=:; fi
        for directory in $directories; do set -- "$@" "--plugins=$directory"; done
        exec weft render --unmanaged -f . "$@" \
          --release="${ARGOCD_APP_NAME##*_}" \
          ${ARGOCD_APP_NAMESPACE:+"--namespace=$ARGOCD_APP_NAMESPACE"} \
          ${KUBE_VERSION:+"--kube-version=$KUBE_VERSION"} \
          ${KUBE_API_VERSIONS:+"--api-versions=$KUBE_API_VERSIONS"}
