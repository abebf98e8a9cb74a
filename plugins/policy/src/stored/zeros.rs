//! The API server holds a built-in kind in Go structs, and most of their fields vanish when they have a zero value.
//! So `has(object.spec.hostNetwork)` is false for `hostNetwork: false`. These tables go by a field's name.

use weft_cel::Quantity;
use weft_sdk::Value as Json;

/// Any other `false` or `0` stays.
const VANISHING: &str = "chapAuthDiscovery chapAuthSession globalDefault hostIPC hostNetwork hostPID paused \
    publishNotReadyAddresses readOnly sslEnabled stdin stdinOnce tty failureThreshold healthCheckNodePort hostPort \
    initialDelaySeconds minReadySeconds nodePort number partition periodSeconds successThreshold targetPort timeoutSeconds \
    generation";

/// Any other empty string vanishes.
const LASTING_STRINGS: &str = "appProtocol gmsaCredentialSpec gmsaCredentialSpecName hostnameOverride ingressClassName \
    loadBalancerClass localhostProfile runAsUserName runtimeClassName serviceName storageClassName \
    volumeAttributesClassName volumeMode";

/// Fields that stay whatever their value, each after the field that holds its struct.
const LASTING: &str = "azureDisk.readOnly azureDisk.fsType csi.readOnly csi.fsType local.fsType rollingUpdate.partition \
    hostPath.type options.value httpHeaders.value sysctls.value grpc.service dataSource.apiGroup dataSourceRef.apiGroup";

/// Maps with keys of the user's choice. Their values stay as they are.
const MAPS: &str = "labels annotations matchLabels nodeSelector data binaryData stringData parameters options \
    volumeAttributes";

/// Maps from a resource to a quantity.
const RESOURCE_LISTS: &str =
    "limits requests hard capacity overhead max min default defaultRequest maxLimitRequestRatio";

const QUANTITIES: &str = "sizeLimit divisor averageValue tolerance";

fn lists(table: &str, name: &str) -> bool {
    table.split(' ').any(|listed| listed == name)
}

pub fn drop_nulls(json: &mut Json) {
    match json {
        Json::Array(items) => items.iter_mut().for_each(drop_nulls),
        Json::Object(fields) => fields.retain(|_, field| {
            drop_nulls(field);
            !field.is_null()
        }),
        _ => {}
    }
}

/// Also spells each quantity as the API server does.
pub fn drop_zeros(json: &mut Json) {
    visit(json, "");
}

fn visit(json: &mut Json, parent: &str) {
    match json {
        Json::Array(items) => items.iter_mut().for_each(|item| visit(item, parent)),
        Json::Object(fields) => fields.retain(|key, field| stays(parent, key, field)),
        _ => {}
    }
}

fn stays(parent: &str, key: &str, field: &mut Json) -> bool {
    let is_zero = match field {
        Json::Null => return false,
        Json::Object(_) if matches!(key, "status" | "fieldsV1") => return true,
        Json::Object(entries) if lists(RESOURCE_LISTS, key) => {
            entries.values_mut().for_each(|amount| respell(amount, Quantity::rounded));
            entries.is_empty()
        }
        Json::Object(entries) if lists(MAPS, key) => {
            entries.retain(|_, value| !value.is_null());
            entries.is_empty()
        }
        // A Service's selector is such a map too.
        Json::Object(entries) if key == "selector" && entries.values().all(Json::is_string) => false,
        _ if lists(QUANTITIES, key) || (parent, key) == ("target", "value") => {
            respell(field, |quantity| quantity);
            false
        }
        Json::Bool(flag) => !*flag && lists(VANISHING, key),
        Json::Number(number) => number.as_i64() == Some(0) && lists(VANISHING, key),
        Json::String(text) => text.is_empty() && !lists(LASTING_STRINGS, key),
        Json::Array(_) | Json::Object(_) => {
            visit(field, key);
            field.as_array().is_some_and(Vec::is_empty)
        }
    };
    !is_zero || lists(LASTING, &format!("{parent}.{key}"))
}

fn respell(amount: &mut Json, round: fn(Quantity) -> Quantity) {
    let text = amount.as_str().map_or_else(|| amount.to_string(), |text| text.trim().into());
    if let Ok(quantity) = text.parse() {
        *amount = round(quantity).to_string().into();
    }
}
