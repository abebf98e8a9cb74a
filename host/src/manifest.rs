//! Kubernetes objects as data: reading, writing, identity and scope.

mod admit;
mod diff;
pub(crate) mod fields;
mod filled;
pub(crate) mod hash;
mod identity;
mod images;
mod json;
pub(crate) mod limits;
pub(crate) mod managers;
mod mistakes;
mod object;
pub(crate) mod pod_spec;
pub(crate) mod pointer;
mod read;
mod scalar;
mod scope;
pub(crate) mod secret;
mod selector;
mod sops;
mod source;
pub(crate) mod values_file;
mod write;
mod yaml;

pub(crate) use admit::{check_metadata, check_unique, drop_server_fields, require_name};
pub(crate) use diff::{FieldChange, FieldPath, Segment, diff};
pub(crate) use filled::{Filler, as_text};

pub(crate) use identity::{UNNAMED, check_dns_label, is_name, split_api_version};
pub use images::images;
pub(crate) use json::{from_json_slice, parse_value};
pub use object::Object;
pub(crate) use object::is_local;
pub(crate) use pointer::Pointer;
pub(crate) use read::{
    ConfigFile, Text, files_under, is_manifest, read_excerpts, read_live, read_texts, read_texts_unchecked,
};
pub use read::{parse, read};
pub(crate) use scope::Scopes;
pub(crate) use selector::{AnnotationSelector, LabelSelector};
pub(crate) use source::Origin;
pub(crate) use write::{is_printable, yaml_document, yaml_key, yaml_lines, yaml_pieces};
pub use write::{to_json, to_yaml};

pub use crate::id::{GroupKind, ObjectId};
