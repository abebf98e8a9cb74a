//! The functions that an expression can call.

mod formats;
pub mod lists;
mod math;
mod network;
mod printf;
pub mod quantity;
mod regex;
mod semver;
mod standard;
mod strings;
pub mod time;
mod url;

use std::cmp::Ordering;
use std::net::IpAddr;

use crate::failure::Outcome;
use crate::{Failure, Value, operators};

const LIBRARIES: &[Library] = &[
    operators::LIBRARY,
    standard::LIBRARY,
    strings::LIBRARY,
    printf::LIBRARY,
    lists::LIBRARY,
    math::LIBRARY,
    regex::LIBRARY,
    time::LIBRARY,
    quantity::LIBRARY,
    network::LIBRARY,
    url::LIBRARY,
    semver::LIBRARY,
    formats::LIBRARY,
    AUTHORIZER,
    UNSUPPORTED,
];

/// What only later versions of Kubernetes, or only its mutating policies, have.
const UNSUPPORTED: Library = Library {
    signatures: ".includes/2 jsonpatch.escapeKey/1",
    call: |name, _| Some(Err(Failure::Unknown(format!("`{}` is not supported", name.trim_start_matches('.'))))),
};

/// The authorizer's methods compile. Only the API server has an authorizer to call them on.
const AUTHORIZER: Library = Library {
    signatures: ".path/2 .group/2 .serviceAccount/3 .resource/2 .subresource/2 .namespace/2 .name/2 .fieldSelector/2 \
        .labelSelector/2 .check/2 .allowed/1 .reason/1 .errored/1 .error/1",
    call: |_, _| None,
};

/// Gives `None` if the function has no overload in this library for arguments of these types.
type Call = fn(name: &str, arguments: &[Value]) -> Option<Outcome>;

pub struct Library {
    /// Each as `name/N`, for N arguments, or `name/*`. A method has a leading dot, and its receiver counts.
    pub signatures: &'static str,
    pub call: Call,
}

fn signatures() -> impl Iterator<Item = (&'static str, &'static str, Call)> {
    LIBRARIES.iter().flat_map(|library| {
        let signatures = library.signatures.split_ascii_whitespace().filter_map(|text| text.rsplit_once('/'));
        signatures.map(|(name, count)| (name, count, library.call))
    })
}

/// A function, with its overloads from every library.
pub struct Function {
    name: &'static str,
    overloads: Vec<Call>,
}

impl Function {
    pub fn exists(name: &str) -> bool {
        signatures().any(|(known, ..)| known == name)
    }

    pub fn is_namespace(name: &str) -> bool {
        signatures().any(|(known, ..)| known.split_once('.').is_some_and(|(namespace, _)| namespace == name))
    }

    pub fn find(name: &str, arguments: usize) -> Option<Self> {
        let fits = |count: &str| count.parse().map_or(arguments > 0, |count: usize| count == arguments);
        let found: Vec<_> = signatures().filter(|(known, count, _)| *known == name && fits(count)).collect();
        Some(Self { name: found.first()?.0, overloads: found.iter().map(|(.., call)| *call).collect() })
    }

    pub fn call(&self, arguments: &[Value]) -> Outcome {
        let outcome = self.overloads.iter().find_map(|call| call(self.name, arguments));
        outcome.unwrap_or_else(|| Err(self.mismatch(arguments)))
    }

    /// The API server says less of some functions than of others.
    fn mismatch(&self, arguments: &[Value]) -> Failure {
        let types: Vec<_> = arguments.iter().map(Value::type_name).collect();
        match self.name.trim_start_matches('.') {
            "contains" | "startsWith" | "endsWith" | "matches" => operators::no_overload(),
            name if name == "size" || name.starts_with('_') => Failure::Error(format!("no such overload: {name}")),
            name => Failure::Error(format!("no such overload: {name}({})", types.join(", "))),
        }
    }
}

/// Answers `isLessThan`, `isGreaterThan` and `compareTo`.
fn ordered(question: &str, order: Ordering) -> Option<Value> {
    match question {
        ".isLessThan" => Some(order.is_lt().into()),
        ".isGreaterThan" => Some(order.is_gt().into()),
        ".compareTo" => Some(Value::Int(order as i64)),
        _ => None,
    }
}

/// A value of a type that a library brings.
pub enum Opaque {
    Quantity(quantity::Quantity),
    Ip(IpAddr),
    Cidr(network::Cidr),
    Url(url::Url),
    Semver(semver::Semver),
    Format(&'static str),
}

impl Opaque {
    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::Quantity(_) => "kubernetes.Quantity",
            Self::Ip(_) => "net.IP",
            Self::Cidr(_) => "net.CIDR",
            Self::Url(_) => "kubernetes.URL",
            Self::Semver(_) => "kubernetes.Semver",
            Self::Format(_) => "kubernetes.NamedFormat",
        }
    }

    pub(crate) fn equals(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Quantity(left), Self::Quantity(right)) => left.nanos == right.nanos,
            (Self::Semver(left), Self::Semver(right)) => left.compare(right).is_eq(),
            _ => self.type_name() == other.type_name() && self.text() == other.text(),
        }
    }

    pub(crate) fn text(&self) -> String {
        match self {
            Self::Quantity(quantity) => quantity.to_string(),
            Self::Ip(ip) => ip.to_string(),
            Self::Cidr(network::Cidr(ip, length)) => format!("{ip}/{length}"),
            Self::Url(url) => url.text.clone(),
            Self::Semver(version) => version.text.clone(),
            Self::Format(name) => (*name).into(),
        }
    }
}

impl From<Opaque> for Value {
    fn from(opaque: Opaque) -> Self {
        Self::Opaque(opaque.into())
    }
}

impl Value {
    fn as_opaque(&self) -> Option<&Opaque> {
        if let Self::Opaque(opaque) = self { Some(opaque) } else { None }
    }
}
