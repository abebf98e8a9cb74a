//! Small manifests and packages. Each manifest is one YAML document, so that they can be joined as they are.

use serde_json::Value;

use crate::lab::Lab;

/// The start of an object in block style, for more keys to follow.
pub const HEAD: &str = "apiVersion: example.test/v1\nkind: Thing\nmetadata: {name: t}\n";

/// `metadata` is a name, and may go on with more keys: `web, labels: {a: b}`.
pub fn object(kind: &str, metadata: &str, rest: &str) -> String {
    let (api_version, kind) = kind.rsplit_once('/').unwrap_or(("v1", kind));
    format!("---\n{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: {metadata}}}, {rest}}}\n")
}

pub fn config_map(metadata: &str, data: &str) -> String {
    object("ConfigMap", metadata, &format!("data: {{{data}}}"))
}

/// ConfigMaps named `c00`, `c01` and so on.
pub fn config_maps(numbers: std::ops::Range<usize>, value: &str) -> String {
    numbers.map(|number| config_map(&format!("c{number:02}"), &format!("k: {value}"))).collect()
}

pub fn namespace(metadata: &str) -> String {
    object("Namespace", metadata, "")
}

pub fn secret(metadata: &str, string_data: &str) -> String {
    object("Secret", metadata, &format!("stringData: {{{string_data}}}"))
}

/// Its one port is 80, unless `spec` has `ports`.
pub fn service(metadata: &str, spec: &str) -> String {
    let ports = if spec.contains("ports") { "" } else { "ports: [{port: 80}]," };
    object("Service", metadata, &format!("spec: {{{ports} {spec}}}"))
}

/// `kind` is one of the `apps` group.
pub fn workload(kind: &str, metadata: &str, image: &str, spec: &str) -> String {
    let app = format!("{{app: {}}}", metadata.split(',').next().unwrap());
    let template = format!("{{metadata: {{labels: {app}}}, spec: {{containers: [{{name: main, image: '{image}'}}]}}}}");
    object(
        &format!("apps/v1/{kind}"),
        metadata,
        &format!("spec: {{selector: {{matchLabels: {app}}}, template: {template}, {spec}}}"),
    )
}

pub fn deployment(metadata: &str, image: &str, spec: &str) -> String {
    workload("Deployment", metadata, image, spec)
}

pub fn job(metadata: &str, image: &str, spec: &str) -> String {
    let template = format!("{{spec: {{restartPolicy: Never, containers: [{{name: main, image: '{image}'}}]}}}}");
    object("batch/v1/Job", metadata, &format!("spec: {{backoffLimit: 0, template: {template}, {spec}}}"))
}

pub fn pod(metadata: &str, image: &str, spec: &str) -> String {
    object("Pod", metadata, &format!("spec: {{containers: [{{name: main, image: '{image}'}}], {spec}}}"))
}

pub fn claim(metadata: &str, size: &str, spec: &str) -> String {
    let spec = format!("spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: {size}}}}}, {spec}}}");
    object("PersistentVolumeClaim", metadata, &spec)
}

/// A class and a volume of that class, both named `$NS`.
pub fn storage(class: &str) -> String {
    let spec =
        "spec: {storageClassName: $NS, capacity: {storage: 2Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /v}}";
    object("storage.k8s.io/v1/StorageClass", "$NS", &format!("provisioner: none.test/none, {class}"))
        + &object("PersistentVolume", "$NS", spec)
}

pub fn autoscaler(version: &str, target: &str) -> String {
    let spec = format!(
        "spec: {{minReplicas: 2, maxReplicas: 9, scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: {target}}}}}"
    );
    object(&format!("autoscaling/{version}/HorizontalPodAutoscaler"), target, &spec)
}

/// The CRD of `Gadget.$NS.test`, with these properties in its `spec`.
pub fn gadget_crd(properties: &str) -> String {
    let status = "status: {type: object, x-kubernetes-preserve-unknown-fields: true}";
    let schema =
        format!("{{type: object, properties: {{spec: {{type: object, properties: {{{properties}}}}}, {status}}}}}");
    let version = format!(
        "{{name: v1, served: true, storage: true, subresources: {{status: {{}}}}, schema: {{openAPIV3Schema: {schema}}}}}"
    );
    let spec = format!(
        "spec: {{group: $NS.test, scope: Namespaced, names: {{kind: Gadget, plural: gadgets}}, versions: [{version}]}}"
    );
    object("apiextensions.k8s.io/v1/CustomResourceDefinition", "gadgets.$NS.test", &spec)
}

pub fn gadget(metadata: &str, spec: &str) -> String {
    object("$NS.test/v1/Gadget", metadata, &format!("spec: {{{spec}}}"))
}

/// A fail-closed webhook over these resources of the namespace. Nothing serves its Service, `gate`.
pub fn dead_webhook(resources: &str) -> String {
    let webhook = format!(
        "{{name: gate.$NS.test, admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: 1, \
         clientConfig: {{service: {{name: gate, namespace: $NS}}}}, \
         namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: $NS}}}}, \
         rules: [{{operations: [CREATE, UPDATE], apiGroups: ['*'], apiVersions: ['*'], resources: [{resources}]}}]}}"
    );
    object("admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration", "$NS", &format!("webhooks: [{webhook}]"))
}

pub fn role(metadata: &str, rules: &str) -> String {
    object("rbac.authorization.k8s.io/v1/Role", metadata, &format!("rules: [{rules}]"))
}

/// `role` is `Kind/name`, and `subject` has the keys of a ServiceAccount.
pub fn binding(metadata: &str, role: &str, subject: &str) -> String {
    let (kind, name) = role.split_once('/').unwrap();
    let rest = format!(
        "roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: {kind}, name: {name}}}, subjects: [{{kind: ServiceAccount, {subject}}}]"
    );
    object("rbac.authorization.k8s.io/v1/RoleBinding", metadata, &rest)
}

/// Writes `FOLDER/package.yaml`, for a package that is named after its folder.
pub fn package(lab: &Lab, folder: &str, keys: &str) {
    let name = folder.rsplit('/').next().unwrap();
    lab.file(
        &format!("{folder}/package.yaml"),
        format!("apiVersion: weft.dev/v1\nkind: Package\nname: {name}\nversion: 1.0.0\n{keys}\n"),
    );
}

/// A package with one ConfigMap of its own name, after the packages that it needs.
pub fn needing(lab: &Lab, folder: &str, keys: &str, needs: &[&str]) {
    let needs: String =
        needs.iter().enumerate().map(|(index, need)| format!("{{name: n{index}, package: {need}}}, ")).collect();
    package(lab, folder, &format!("{keys}\ncomponents: [{needs}{{name: own, path: own.yaml}}]"));
    lab.file(&format!("{folder}/own.yaml"), config_map(folder.rsplit('/').next().unwrap(), ""));
}

pub fn names(objects: &[Value]) -> Vec<&str> {
    objects.iter().map(|object| object["metadata"]["name"].as_str().unwrap()).collect()
}
