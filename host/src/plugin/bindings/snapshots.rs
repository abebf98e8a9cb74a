//! The interface `cluster`.

use wasmtime::Result;
use wasmtime::component::Resource;

use super::weft::plugin::cluster;
use super::{Answer, Identity, Snapshot, identity};
use crate::plugin::sandbox::Sandbox;
use crate::plugin::trace::Call;

impl cluster::Host for Sandbox {
    async fn lookup(
        &mut self,
        kind: String,
        namespace: Option<String>,
        name: String,
    ) -> Answer<Option<Resource<Snapshot>>> {
        let found = self.read_one(&kind, namespace.clone(), name.clone()).await;
        let call = |_: &Self| {
            Call::new(
                None,
                format!("lookup {kind} {}{name}", namespace.map(|namespace| namespace + "/").unwrap_or_default()),
            )
        };
        Ok(self.hand_over(found, call)?.map(|mut handles| handles.pop()))
    }

    async fn search(
        &mut self,
        kind: String,
        namespace: Option<String>,
        labels: String,
    ) -> Answer<Vec<Resource<Snapshot>>> {
        let found = self.read_many(&kind, namespace.clone(), &labels).await;
        let place = namespace.map(|namespace| format!(" in {namespace}")).unwrap_or_default();
        self.hand_over(found, |_| Call::new(None, format!("search {kind}{place}")).with(labels.into()))
    }
}

impl cluster::HostSnapshot for Sandbox {
    fn identity(&mut self, snapshot: Resource<Snapshot>) -> Result<Identity> {
        Ok(identity(match self.table.get(&snapshot)? {
            Snapshot::Input(index) => &self.gate.object(*index).value,
            Snapshot::Live(object) => self.last_named.insert(object.clone()),
            Snapshot::Desired(entry) => &entry.object.value,
        }))
    }

    fn get(&mut self, snapshot: Resource<Snapshot>, at: String) -> Answer<Option<String>> {
        let value = match self.table.get(&snapshot)? {
            Snapshot::Input(index) => self.gate.get(*index, &at),
            Snapshot::Live(object) => self.gate.get_live(object, &at),
            Snapshot::Desired(entry) => self.gate.get_live(&entry.object.value, &at),
        };
        let answer = value.map_err(Into::into);
        self.traced(|this| match this.table.get(&snapshot) {
            Ok(Snapshot::Input(index)) => Call::of_a_read(&this.gate.object(*index).value, "get", &at, &answer),
            Ok(Snapshot::Live(object)) => Call::of_a_read(object, "get live", &at, &answer),
            Ok(Snapshot::Desired(entry)) => Call::of_a_read(&entry.object.value, "get", &at, &answer),
            Err(_) => Call::new(None, "get".into()),
        });
        Ok(answer)
    }

    fn drop(&mut self, snapshot: Resource<Snapshot>) -> Result<()> {
        Ok(self.table.delete(snapshot).map(drop)?)
    }
}
