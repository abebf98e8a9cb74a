//! Tells the refusals that the apply itself will cure from those that block it.

use std::collections::HashMap;
use std::sync::Arc;

use super::PlanContext;
use crate::error::{Error, ErrorKind};
use crate::manifest::ObjectId;
use crate::release::plan::change::Action;
use crate::release::plan::change_set::{DryRun, Write};
use crate::release::plan::order::Prerequisites;
use crate::release::plan::webhook;

/// Defers or blocks each write that has not passed its dry run. `webhook_advice` is by the name of a webhook that is down.
pub fn decide(plan: PlanContext<'_>, writes: &mut [Write], webhook_advice: &HashMap<String, String>) {
    let components: HashMap<ObjectId, Arc<str>> =
        writes.iter().filter_map(|write| Some((write.id().clone(), write.change.component.clone()?))).collect();
    let mut prerequisites = Prerequisites::default();
    for write in writes.iter().filter(|write| write.change.alters_the_cluster()) {
        prerequisites.add(write.desired.object());
    }
    plan.options.foreseen.objects.values().for_each(|object| prerequisites.add(object));
    for Write { desired, change, dry_run, hook, .. } in
        writes.iter_mut().filter(|write| write.change.action != Action::Blocked)
    {
        if let Some(hook) = hook {
            let condition = if hook.runs_only_on_failure() { "; it runs only if the apply fails" } else { "" };
            change.notes.push(format!("a hook: {}, weight {}{condition}", hook.events.join(", "), hook.weight));
        }
        let object = desired.object();
        let mut needed = match dry_run {
            DryRun::Passed | DryRun::Deferred(_) => continue,
            DryRun::Refused(error) if error.dead_webhook().is_some() => Vec::new(),
            DryRun::Refused(error) if !matches!(error.code, 403 | 404) => prerequisites.of_schema(object),
            DryRun::Refused(_) | DryRun::Impossible => {
                [prerequisites.of_schema(object), prerequisites.of_admission(object)].concat()
            }
        };
        needed.retain(|id| *id != object.id);
        let comes_later = |id: &&ObjectId| match (&plan.recipe.package, components.get(*id), &change.component) {
            (Some(package), Some(other), Some(own)) => {
                package.waits_for(other, own) && !plan.release.is_own_namespace(id)
            }
            _ => false,
        };
        if let Some(late) = needed.iter().find(comes_later) {
            let problem = format!("it needs {late}, whose component starts only after its own");
            change.block(Error::new(ErrorKind::Blocked, problem).advise("turn their `dependsOn` round"));
            continue;
        }
        let names: Vec<String> = needed.iter().map(ObjectId::to_string).collect();
        change.unchecked = Some(match dry_run {
            DryRun::Refused(error) if webhook::is_worth_waiting_for(error, object, plan.set) => {
                "until this release's own webhook is up".into()
            }
            DryRun::Refused(error) if needed.is_empty() => {
                let refusal = Error::from(&*error).within(&object.origin);
                change.block(match error.dead_webhook().and_then(|name| webhook_advice.get(name)) {
                    Some(advice) => refusal.advise(advice),
                    None => refusal,
                });
                continue;
            }
            _ if needed.is_empty() => "until its API is served".into(),
            _ => format!("until {} {} written", names.join(" and "), if names.len() == 1 { "is" } else { "are" }),
        });
        *dry_run = DryRun::Deferred(needed);
    }
}
