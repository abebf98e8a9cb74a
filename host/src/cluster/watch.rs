//! Follows the objects of one kind.

use futures::stream::BoxStream;
use futures::{StreamExt, future};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::Value;

use super::{Cluster, Resource};

pub enum Sighting {
    Present(Value),
    /// The object as it was when it went.
    Deleted(Value),
    /// Everything that exists has been seen, or cannot be for now.
    CaughtUp,
}

impl Cluster {
    /// Lists and then watches, reconnecting for as long as it is polled. It can miss a deletion
    /// while it is disconnected, and sees nothing where watching is forbidden.
    pub(crate) fn watch(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        labels: &str,
    ) -> BoxStream<'static, Sighting> {
        let kind = GroupVersionKind::gvk(resource.kind.group(), &resource.version, resource.kind.kind());
        let served = ApiResource::from_gvk_with_plural(&kind, &resource.plural);
        let api: Api<DynamicObject> = match namespace {
            Some(namespace) => Api::namespaced_with(self.0.client.clone(), namespace, &served),
            None => Api::all_with(self.0.client.clone(), &served),
        };
        let sighting = |event| {
            future::ready(match event {
                Ok(watcher::Event::Apply(object) | watcher::Event::InitApply(object)) => {
                    serde_json::to_value(object).ok().map(Sighting::Present)
                }
                Ok(watcher::Event::Delete(object)) => serde_json::to_value(object).ok().map(Sighting::Deleted),
                Ok(watcher::Event::Init) => None,
                Ok(watcher::Event::InitDone) | Err(_) => Some(Sighting::CaughtUp),
            })
        };
        watcher(api, watcher::Config::default().labels(labels)).default_backoff().filter_map(sighting).boxed()
    }
}
