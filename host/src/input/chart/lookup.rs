//! One `lookup` of a chart's.

use serde_json::{Value, json};

use crate::error::ApiError;
use crate::input::destination::{Reads, ServedKind};
use crate::manifest::fields::Fields;
use crate::manifest::hash;

#[derive(Debug, Clone, PartialEq)]
pub struct Lookup {
    pub kind: ServedKind,
    pub namespace: Option<String>,
    /// `None` for a list.
    pub name: Option<String>,
    /// Changes whenever what was found does.
    found: String,
}

impl Lookup {
    /// Also returns the object or the list. A kind that is still to come has no objects.
    pub async fn make(
        reads: &dyn Reads,
        kind: ServedKind,
        namespace: Option<String>,
        name: Option<String>,
    ) -> Result<(Self, Option<Value>), ApiError> {
        let objects = match &name {
            Some(name) => reads.get(&kind, namespace.as_deref(), name).await?.into_iter().collect(),
            None => reads
                .list(&kind, namespace.as_deref(), "")
                .await
                .or_else(|error| if error.is_not_found() { Ok(Vec::new()) } else { Err(error) })?,
        };
        let found = hash::short(
            &objects.iter().map(|object| json!([object.uid(), object["metadata"]["resourceVersion"]])).collect(),
        );
        let answer = match name {
            Some(_) => objects.into_iter().next(),
            None => Some(
                json!({"apiVersion": kind.api_version(), "kind": format!("{}List", kind.kind.kind()), "metadata": {}, "items": objects}),
            ),
        };
        Ok((Self { kind, namespace, name, found }, answer))
    }

    /// Whether it would find the same now.
    pub async fn still_holds(&self, reads: &dyn Reads) -> Result<bool, ApiError> {
        Ok(Self::make(reads, self.kind.clone(), self.namespace.clone(), self.name.clone()).await?.0 == *self)
    }
}
