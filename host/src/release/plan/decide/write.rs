//! Decides whether one object of the target is created, updated, adopted, recreated, left alone or blocked.

use std::collections::HashSet;

use serde_json::Value;

use super::update::{self, Update};
use super::{Decision, Facts, PlanContext, Question, adoption, claims, deletion_guard, remarks};
use crate::cluster::Applied;
use crate::error::{Error, ErrorKind, Remedy, Switch};
use crate::manifest::fields::Fields;
use crate::release::plan::change::{self, Action, Change};
use crate::release::plan::change_set::{DryRun, Write};

use crate::release::plan::desired::{DesiredObject, WriteOptions};
use crate::release::plan::hooks::Hook;
use crate::release::plan::{allocation, crd, recreation};
use crate::release::{marks, ownership};
use crate::suggest::abridged;

const SHOWN_LOSSES: usize = 5;
const RECREATE: WriteOptions = WriteOptions { adopt: false, recreate: true };

/// `hook` is set for an object that runs as a hook in this plan.
pub fn decide<'a>(
    plan: PlanContext<'_>,
    desired: &'a DesiredObject,
    hook: Option<&Hook>,
    facts: &Facts,
) -> Decision<'a, Write> {
    let (id, object) = (desired.id(), desired.object());
    let mut write = Write {
        desired: desired.clone(),
        change: Change {
            component: object.component.clone(),
            is_hook: hook.is_some(),
            ..Change::new(id, object.version(), Action::Unchanged)
        },
        options: None,
        hook: hook.cloned(),
        differences: Vec::new(),
        normalised: plan.record.members.get(id).map(|member| member.normalised.clone()).unwrap_or_default(),

        keeps_pods: false,
        growths: Vec::new(),
        dry_run: DryRun::Passed,
    };
    let decider = Decider { plan, desired, facts };
    match &desired.live {
        None => decider.missing(&mut write)?,
        Some(live) => decider.existing(&mut write, live)?,
    }
    Ok(write)
}

struct Decider<'a, 'p> {
    plan: PlanContext<'p>,
    desired: &'a DesiredObject,
    facts: &'p Facts,
}

impl<'a, 'p> Decider<'a, 'p> {
    fn missing(&self, write: &mut Write) -> Decision<'a, ()> {
        let member = self.plan.record.members.get(write.id());
        let has_run = member.is_some_and(|member| member.completed && member.applied == self.desired.fingerprint);
        if has_run && write.hook.is_none() {
            write.change.notes.push("it completed, and has since been cleaned up".into());
            return Ok(());
        }
        write.options = Some(WriteOptions::default());
        if self.asks_the_server(write) {
            match self.facts.dry_run_write.as_ref().ok_or(Question::DryRunWrite(self.desired))? {
                Ok(applied) => _ = accept(write, applied),
                Err(refusal) => write.dry_run = DryRun::Refused(refusal.clone()),
            }
        }
        write.change.action = Action::Create;
        write.change.show(change::of_new(&self.desired.body), &self.desired.entry, None);
        Ok(())
    }

    fn existing(&self, write: &mut Write, live: &'a Value) -> Decision<'a, ()> {
        let Self { plan, desired, facts } = *self;
        let id = desired.id();
        let options = WriteOptions { adopt: !plan.owns(id, live), recreate: false };
        if options.adopt {
            if let Some(objection) = adoption::objection(plan, desired, live) {
                write.change.block(objection);
                return Ok(());
            }
            write.change.notes.push(format!("adopted from {}", ownership::other_owner(plan.release, live)));
        } else if id.kind.is_crd() && plan.intent.rollback_to().is_some() {
            write.change.notes.push("a rollback leaves CRDs as they are".into());
            return Ok(());
        }
        if let Some(hook) =
            write.hook.as_mut().filter(|hook| !options.adopt && hook.was_an_ordinary_member(live, plan.record))
        {
            (hook.delete_on_success, hook.delete_on_failure) = (false, false);
            write.change.warnings.push(
                "it was a member before it became a hook, so this apply updates it and does not delete it".into(),
            );
        } else if write.hook.is_some() && deletion_guard::data_in(id, live, facts)?.is_none() {
            return self.rerun_hook(write, live);
        }
        if live.is_terminating() {
            write.change.warnings.push("it is being deleted, and a later apply will create it again".into());
        }
        write.differences = desired.differences(options, &write.normalised);
        if let Some((_, reason)) = &desired.entry.recreate {
            return self.recreate(write, live, reason);
        }
        let is_as_recorded = !options.adopt
            && plan
                .record
                .members
                .get(id)
                .is_some_and(|member| !member.pending && member.applied == desired.fingerprint);
        if is_as_recorded {
            write.change.warnings.extend(remarks::lingering_account(desired, live));
        } else {
            write.change.notes.extend(remarks::kept_fields(desired));
        }
        if is_as_recorded && write.differences.is_empty() {
            return Ok(());
        }
        write.options = Some(options);
        let result = if self.asks_the_server(write) { self.update(write, live)? } else { None };
        if write.change.action == Action::Blocked {
            return Ok(());
        }
        if let Some(error) = stored_versions_in_use(write) {
            write.change.block(error);
            return Ok(());
        }
        if let Some(reason) = self.refusal_that_recreating_cures(write)? {
            write.dry_run = DryRun::Passed;
            return self.recreate(write, live, &reason);
        }
        self.show_update(write, live, result);
        if is_as_recorded && result.is_some() && write.change.fields.is_empty() {
            write.options = None;
        }
        if id.kind.is_crd() { self.guard_stored_fields(write, live) } else { Ok(()) }
    }

    /// Whether the write gets a dry run now. If the server could not make one, that is noted.
    fn asks_the_server(&self, write: &mut Write) -> bool {
        let (desired, missing) = (self.desired, self.plan.missing);
        let lacks_namespace = desired.id().namespace().is_some_and(|namespace| missing.namespaces.contains(namespace));
        if lacks_namespace || missing.kinds.contains(&(desired.id().kind.clone(), desired.object().version().into())) {
            write.dry_run = DryRun::Impossible;
            return false;
        }
        !self.plan.options.no_dry_run
    }

    /// Returns the object as the server would hold it, if it takes the write.
    fn update(&self, write: &mut Write, live: &Value) -> Decision<'a, Option<&'p Value>> {
        let (options, has_new_manifest) = (write.options.unwrap_or_default(), write.has_new_manifest(self.plan.record));
        match update::decide(self.desired, live, options, has_new_manifest, self.facts)? {
            Update::Accepted(accepted) => {
                write.desired.pre_patch = accepted.pre_patch;
                write.change.warnings.extend(accepted.warnings);

                return Ok(Some(accept(write, accepted.result)));
            }
            Update::Refused(refusal) => write.dry_run = DryRun::Refused(refusal.clone()),
            Update::Obstructed(error) => write.change.block(error),
        }
        Ok(None)
    }

    /// If the server finds an object invalid as an update but valid as a new one, it changes an immutable field.
    fn refusal_that_recreating_cures(&self, write: &Write) -> Decision<'a, Option<String>> {
        let DryRun::Refused(refusal) = &write.dry_run else { return Ok(None) };
        if !refusal.fails_validation() || write.id().kind.is("Namespace") {
            return Ok(None);
        }
        let as_new = self.facts.dry_run_create.as_ref().ok_or(Question::DryRunCreate(self.desired))?;
        Ok(as_new.is_ok().then(|| refusal.to_string()))
    }

    fn show_update(&self, write: &mut Write, live: &Value, result: Option<&Value>) {
        let shown = result.map(|result| allocation::as_shown(self.desired, live, result));
        let fields = shown.map_or_else(|| write.differences.clone(), |shown| change::between(live, &shown));
        if !fields.is_empty() {
            write.change.action = Action::Update;
        }
        let is_paused = write.id().kind.is("Deployment.apps") && result.unwrap_or(live)["spec"]["paused"] == true;
        write.change.restarts_pods = change::restarts_pods(write.id(), result.unwrap_or(live), &fields);
        if is_paused && fields.iter().any(|field| field.path.is_within(&["spec", "template"])) {
            write.change.warnings.push("it is paused, so its pods stay as they are".into());
        }
        write.change.show(fields, &self.desired.entry, Some(live));
    }

    /// A hook's object from an earlier run makes way for a new one. As in Helm, a marker to keep it does not stop that.
    fn rerun_hook(&self, write: &mut Write, live: &'a Value) -> Decision<'a, ()> {
        self.delete_and_create(write, live, "the hook runs again")?;
        write.change.show(change::of_new(&self.desired.fresh_body), &self.desired.entry, None);
        Ok(())
    }

    fn recreate(&self, write: &mut Write, live: &'a Value, reason: &str) -> Decision<'a, ()> {
        let keeps_pods = claims::can_keep_pods(self.desired, live);
        match self.objection_to_recreating(live, keeps_pods)? {
            Some(remedy) => write.change.block(blocked(reason).with_remedy(remedy)),
            None => {
                self.delete_and_create(write, live, reason)?;
                write.keeps_pods = keeps_pods;
                if keeps_pods {
                    write.change.notes.push("its pods keep running, and the new StatefulSet takes them over".into());
                } else {
                    write.change.warnings.extend(recreation::warnings(self.desired, live));
                }
                claims::decide(write, self.desired, !self.plan.options.no_dry_run, self.facts)?;
            }
        }
        // Any other new object has nothing of the old one, so it is shown without what the live steps copied.
        let mut fresh = if keeps_pods { self.desired.clone() } else { self.desired.without_live() };
        fresh.live.clone_from(&self.desired.live);
        write.change.show(fresh.differences(RECREATE, &write.normalised), &fresh.entry, Some(live));
        Ok(())
    }

    /// A StatefulSet that `keeps_pods` takes nothing with it, not even the claims that it owns.
    fn objection_to_recreating(&self, live: &'a Value, keeps_pods: bool) -> Decision<'a, Option<Remedy>> {
        let (id, options) = (self.desired.id(), self.plan.options);
        let cannot = |why: String| Some(Remedy::Advice(format!("it would have to be recreated, but {why}")));
        if let Some(marker) = marks::keep_marker(live) {
            return Ok(cannot(format!("`{marker}` says to keep it")));
        }
        if keeps_pods
            && !options.delete_data
            && let Some(risk) = claims::risk_to_claims(self.desired, live)
        {
            return Ok(Some(Remedy::Advice(risk)));
        }
        let purpose = "to delete it and create it again";
        if !options.delete_data
            && !keeps_pods
            && let Some(data) = deletion_guard::data_in(id, live, self.facts)?
        {
            return Ok(Some(Remedy::turn_on(&[Switch::Recreate, Switch::DeleteData], format!("{purpose}; {data}"))));
        }
        if !options.recreate {
            return Ok(Some(Remedy::turn_on(&[Switch::Recreate], purpose)));
        }
        // Even the release's own objects stand in the way: the plan calls them unchanged, and they would be gone.
        Ok(deletion_guard::occupant(self.plan.release, id, live, &HashSet::new(), self.facts)?.and_then(cannot))
    }

    fn delete_and_create(&self, write: &mut Write, live: &'a Value, reason: &str) -> Decision<'a, ()> {
        write.options = Some(RECREATE);
        write.change.set_action(Action::Recreate, reason);
        let (Some(resource), false) = (&self.desired.resource, self.plan.options.no_dry_run) else { return Ok(()) };
        let mut checked = self.facts.dry_run_delete.as_ref().ok_or(Question::DryRunDelete(resource, live))?;
        if checked.is_ok() {
            checked = self.facts.dry_run_create.as_ref().ok_or(Question::DryRunCreate(self.desired))?;
        }
        if let Err(refusal) = checked {
            write.dry_run = DryRun::Refused(refusal.clone());
        }
        Ok(())
    }

    /// The server erases a field that a CRD drops from each of its objects, at that object's next write.
    fn guard_stored_fields(&self, write: &mut Write, live: &'a Value) -> Decision<'a, ()> {
        let lost = crd::losses(live, &self.desired.body);
        if lost.is_empty() {
            return Ok(());
        }
        let count = self.facts.custom_resource_count.ok_or(Question::CustomResourceCount(live))?;
        let loss = format!("it drops {}, which its {count} objects would lose", abridged(lost, SHOWN_LOSSES));
        match count {
            0 => {}
            _ if self.plan.options.delete_data => write.change.warnings.push(loss),
            _ => write.change.block(blocked(loss).with_remedy(Remedy::turn_on(&[Switch::DeleteData], "to allow that"))),
        }
        Ok(())
    }
}

/// Takes in what a dry run that passed has shown.
fn accept<'p>(write: &mut Write, applied: &'p Applied) -> &'p Value {
    write.dry_run = DryRun::Passed;
    write.change.warnings.extend_from_slice(&applied.warnings);
    write.normalised.extend(write.desired.normalised(&applied.object));
    &applied.object
}

/// The server refuses to let a CRD drop a version in which objects may still be stored. A recreate would delete them.
fn stored_versions_in_use(write: &Write) -> Option<Error> {
    let DryRun::Refused(refusal) = &write.dry_run else { return None };
    let is_about_them =
        write.id().kind.is_crd() && refusal.causes.iter().any(|(field, _)| field.starts_with("status.storedVersions"));
    let versions = write.desired.live.as_ref()?["spec"]["versions"].items();
    let (name, stored) =
        (write.id().name(), versions.iter().find(|version| version["storage"] == true)?["name"].text());
    let is_kept = write.desired.body["spec"]["versions"].items().iter().any(|version| version["name"] == stored);
    let advice = if is_kept {
        let patch = format!(r#"{{"status":{{"storedVersions":["{stored}"]}}}}"#);
        format!(
            "store its objects again, as {stored}: kubectl get {name} -A -o json | kubectl replace -f - && kubectl patch crd {name} --subresource status --type merge -p '{patch}'"
        )
    } else {
        format!("first apply a CRD that still has {stored}, with `storage: true` on the new version")
    };
    is_about_them.then(|| blocked("it drops a version in which its objects may still be stored").advise(advice))
}

fn blocked(reason: impl Into<String>) -> Error {
    Error::new(ErrorKind::Blocked, reason)
}

#[cfg(test)]
mod tests;
