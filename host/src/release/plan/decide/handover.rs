//! Decides what happens when a Service needs a node port or an address of one that is being deleted.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::error::{Error, ErrorKind, Remedy, Switch};
use crate::manifest::fields::Fields;
use crate::release::plan::change_set::{DryRun, Removal, Write};
use crate::release::plan::options::PlanOptions;

/// The old Service has to go before the new one exists, which drops its traffic, so that takes `recreate`.
pub fn decide(options: &PlanOptions, writes: &mut [Write], removals: &mut [Removal]) {
    let deleted = removals.iter().enumerate().filter(|(_, old)| old.deletes() && old.change.id.kind.is("Service"));
    let holders: HashMap<String, usize> =
        deleted.flat_map(|(index, old)| allocations(&old.live).into_iter().map(move |held| (held, index))).collect();
    for new in writes.iter_mut().filter(|write| write.is_needed() && write.id().kind.is("Service")) {
        let mut handled = HashSet::new();
        for shared in allocations(&new.desired.body) {
            let Some(index) = holders.get(&shared).filter(|index| handled.insert(**index)) else { continue };
            let old = &mut removals[*index];
            if options.recreate {
                old.goes_first = true;
                old.change.notes.push(format!("it goes first, to hand its {shared} to {}", new.id()));
                new.change.unchecked = Some(format!("until {} is deleted", old.change.id));
                new.dry_run = DryRun::Deferred([new.prerequisites(), std::slice::from_ref(&old.change.id)].concat());
            } else {
                let problem = format!("{} needs the {shared}, which {} still has", new.id(), old.change.id);
                let remedy = Remedy::turn_on(&[Switch::Recreate], "to delete that one first");
                new.change.block(Error::new(ErrorKind::Blocked, problem).with_remedy(remedy));
            }
        }
    }
}

fn allocations(service: &Value) -> Vec<String> {
    let spec = &service["spec"];
    let ports =
        spec["ports"].items().iter().map(|port| port["nodePort"].count()).chain([spec["healthCheckNodePort"].count()]);
    let address = Some(spec["clusterIP"].text()).filter(|ip| !matches!(*ip, "" | "None"));
    ports
        .filter(|port| *port != 0)
        .map(|port| format!("node port {port}"))
        .chain(address.map(|ip| format!("address {ip}")))
        .collect()
}
