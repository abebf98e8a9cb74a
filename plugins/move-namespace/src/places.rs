//! Where Kubernetes' own kinds refer to something by its namespace.
//!
//! A test walks the API server's schemas, and fails on a field that is missing here. The Services of webhooks and the
//! accounts of role bindings are in `lib.rs`.

/// What the map at a place refers to.
#[derive(Clone, Copy)]
pub enum Target {
    /// An object of this kind, by `namespace` and `name`.
    Named(&'static str),
    /// The same, with other keys for the namespace and the name.
    Keyed { kind: &'static str, namespace: &'static str, name: &'static str },
    /// An object by `kind`, `apiGroup` or `apiVersion`, `namespace` and `name`.
    Typed,
    /// An object by `group`, `resource`, `namespace` and `name`.
    Resource,
    /// The params of an admission policy. The place is the binding's spec.
    Params,
    /// A subject of a binding or a flow: a user or a group, whose name may hold a namespace.
    Subject,
    /// What is in `namespaces` and `namespaceSelector`: all of it, or the pods that the selector of this key finds.
    Contents(Option<&'static str>),
    /// A role's rule, which may be about Namespaces by name.
    Rule,
    /// A StorageClass's parameters, which name the provisioner's Secrets.
    Parameters,
    /// A Service by its DNS name, in `externalName`.
    ExternalName,
}

use Target::*;

/// A pointer in which `*` is any item of a list.
pub type Place = (&'static str, Target);

const SECRET: Target = Named("Secret");

pub const IN_A_POD: &[Place] = &[
    ("/affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution/*", PODS),
    ("/affinity/podAffinity/preferredDuringSchedulingIgnoredDuringExecution/*/podAffinityTerm", PODS),
    ("/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution/*", PODS),
    ("/affinity/podAntiAffinity/preferredDuringSchedulingIgnoredDuringExecution/*/podAffinityTerm", PODS),
    ("/volumes/*/ephemeral/volumeClaimTemplate/spec/dataSourceRef", Typed),
];
const PODS: Target = Contents(Some("labelSelector"));
const PEERS: Target = Contents(Some("podSelector"));

const IN_A_VOLUME: &[Place] = &[
    ("/claimRef", Named("PersistentVolumeClaim")),
    ("/azureFile", Keyed { kind: "Secret", namespace: "secretNamespace", name: "secretName" }),
    ("/glusterfs", Keyed { kind: "Endpoints", namespace: "endpointsNamespace", name: "endpoints" }),
    ("/cephfs/secretRef", SECRET),
    ("/cinder/secretRef", SECRET),
    ("/csi/controllerExpandSecretRef", SECRET),
    ("/csi/controllerPublishSecretRef", SECRET),
    ("/csi/nodeExpandSecretRef", SECRET),
    ("/csi/nodePublishSecretRef", SECRET),
    ("/csi/nodeStageSecretRef", SECRET),
    ("/flexVolume/secretRef", SECRET),
    ("/iscsi/secretRef", SECRET),
    ("/rbd/secretRef", SECRET),
    ("/scaleIO/secretRef", SECRET),
    ("/storageos/secretRef", SECRET),
];

/// A kind's places outside its pod specs, after the pointer that they start at.
pub fn of(group: &str, kind: &str) -> (&'static str, &'static [Place]) {
    let places: &[Place] = match (group.trim_end_matches(".k8s.io"), kind) {
        ("", "PersistentVolume") => return ("/spec", IN_A_VOLUME),
        ("storage", "VolumeAttachment") => return ("/spec/source/inlineVolumeSpec", IN_A_VOLUME),
        ("", "Binding") => &[("/target", Typed)],
        ("", "Endpoints") => {
            &[("/subsets/*/addresses/*/targetRef", Typed), ("/subsets/*/notReadyAddresses/*/targetRef", Typed)]
        }
        ("" | "events", "Event") => &[("/involvedObject", Typed), ("/regarding", Typed), ("/related", Typed)],
        ("", "Node") => &[("/spec/configSource/configMap", Named("ConfigMap"))],
        ("", "PersistentVolumeClaim") => &[("/spec/dataSourceRef", Typed)],
        ("", "Service") => &[("/spec", ExternalName)],
        ("", "ServiceAccount") => &[("/secrets/*", SECRET)],
        ("admissionregistration", _) => &[
            ("/webhooks/*", Contents(None)),
            ("/spec/matchConstraints", Contents(None)),
            ("/spec/matchResources", Contents(None)),
            ("/spec", Params),
        ],
        ("apps", "StatefulSet") => &[("/spec/volumeClaimTemplates/*/spec/dataSourceRef", Typed)],
        ("discovery", "EndpointSlice") => &[("/endpoints/*/targetRef", Typed)],
        ("flowcontrol.apiserver", "FlowSchema") => &[
            ("/spec/rules/*/resourceRules/*", Contents(None)),
            ("/spec/rules/*/subjects/*/serviceAccount", Named("ServiceAccount")),
            ("/spec/rules/*/subjects/*/user", Subject),
            ("/spec/rules/*/subjects/*/group", Subject),
        ],
        ("networking", "IngressClass") => &[("/spec/parameters", Typed)],
        ("networking", "IPAddress") => &[("/spec/parentRef", Resource)],
        ("networking", "NetworkPolicy") => &[("/spec/ingress/*/from/*", PEERS), ("/spec/egress/*/to/*", PEERS)],
        ("rbac.authorization", _) => &[("/subjects/*", Subject), ("/rules/*", Rule)],
        ("storage", "StorageClass") => &[("/parameters", Parameters)],
        _ => &[],
    };
    ("", places)
}
