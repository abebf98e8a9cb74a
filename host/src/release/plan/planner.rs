//! Makes a plan from a target, the record and the cluster.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::change::Action;
use super::decide::{Check, Mode, Write};
use super::deletion_guard::Holdings;
use super::desired::Draft;
use super::hooks::Hook;
use super::namespace_labels::Labelling;
use super::order::{API_SERVICE, Prerequisites};
use super::removal::Removal;
use super::target::{Course, Intent, Target};
use super::{body, crd, webhook};
use crate::cluster::{Resource, View};
use crate::error::Forbidden;
use crate::manifest::fields::Fields;
use crate::manifest::{GroupKind, Object, ObjectId, images};
use crate::plugin::{LiveState, Set};
use crate::release::ownership::marks;
use crate::release::store::Stored;
use crate::release::store::record::{Operation, Record};
use crate::release::{Plan, Release, concurrently};
use crate::report::Reporter;

pub struct Planner<'a> {
    pub release: &'a Release,
    pub target: &'a Target,
    pub record: &'a Record,
    pub view: &'a View,
    pub holdings: Holdings<'a>,
    reporter: &'a Reporter,
    /// The target's Namespaces that do not exist yet.
    new_namespaces: HashSet<String>,
    /// The kinds and versions that only the target's CRDs and APIServices will bring.
    new_kinds: HashSet<(GroupKind, String)>,
}

impl Release {
    /// `reporter` gets the warnings, so that a plan that is made again can keep quiet.
    pub(in crate::release) async fn make_plan(
        &self,
        target: Arc<Target>,
        stored: Stored,
        view: Arc<View>,
        reporter: &Reporter,
    ) -> Result<Plan> {
        let mut plan = self.plan_against(target.clone(), stored, view, reporter).await?;
        // What another writer made after the record was read looks like nobody's, and would block the plan.
        while plan.check_unblocked().is_err() {
            let stored = self.load().await?;
            if stored.resource_version() == plan.stored.resource_version() {
                break;
            }
            plan = self.plan_against(target.clone(), stored, self.view(), &reporter.muted()).await?;
        }
        Ok(plan)
    }

    async fn plan_against(
        &self,
        target: Arc<Target>,
        stored: Stored,
        view: Arc<View>,
        reporter: &Reporter,
    ) -> Result<Plan> {
        let wanted = target.shaped.set.objects().map(|object| (object.id.clone(), object.version().to_string()));
        view.prefetch(wanted.collect()).await?;
        let mut finished = target.shaped.clone();
        target
            .pipeline
            .finish(&mut finished, &self.run_options(target.recipe.version.as_deref(), &view), reporter)
            .await?;
        let record = &stored.record;
        let mut planner = Planner {
            release: self,
            target: &target,
            record,
            view: &view,
            holdings: Holdings::new(self),
            reporter,
            new_namespaces: HashSet::new(),
            new_kinds: HashSet::new(),
        };
        let drafts = planner.drafts(&finished.set).await?;
        if !stored.exists() {
            planner.check_namespace_exists().await?;
        }
        let drafts = drafts.into_iter().filter(|draft| target.course != Course::Repair || planner.is_repaired(draft));
        let (hooks, drafts): (Vec<Draft>, Vec<Draft>) = drafts.partition(|draft| draft.object().is_hook());
        let (foreign, drafts): (Vec<Draft>, Vec<Draft>) =
            drafts.into_iter().partition(|draft| planner.is_foreign_namespace(draft));
        let mut writes = concurrently(drafts.into_iter().map(|draft| planner.decide(draft, None))).await?;
        let labellings = planner.labellings(&foreign).await?;

        let adopts = writes.iter().any(|write| write.mode == Mode::Adopt);
        let (operation, occasion) = planner.operation(adopts);
        let hooks = planner.sort_hooks(hooks, occasion, &writes)?;
        let (mut removals, mut void) = planner.unwanted(&finished.set, &hooks).await?;
        void.extend(foreign.iter().map(|draft| draft.id().clone()));
        let content = target.content();
        let needs_write = planner.needs_write(&content, &writes, &removals, &labellings);
        let running = hooks.into_iter().filter(|_| needs_write).map(|(draft, hook)| planner.decide(draft, Some(hook)));
        writes.extend(concurrently(running).await?);
        planner.settle(&mut writes, &mut removals).await?;

        let is_deployed = |object: &&Object| Hook::of(object).ok().flatten().is_none_or(|hook| hook.ever_runs());
        let images = if operation == Operation::Delete {
            Vec::new()
        } else {
            images(finished.set.objects().filter(is_deployed))
        };
        let steps = if target.recipe.steps.is_empty() { finished.steps } else { target.recipe.steps.clone() };
        drop(planner);
        let mut plan = Plan {
            release: self.clone(),
            target,
            stored,
            operation,
            occasion,
            steps,
            writes,
            labellings,
            removals,
            void,
            beyond_repair: Vec::new(),
            images,
            content,
            needs_write,
            digest: String::new(),
            secrets_digest: String::new(),
            made_at: Instant::now(),
        };
        if plan.target.course == Course::Repair {
            plan.set_aside_what_is_blocked();
        }
        plan.seal();
        Ok(plan)
    }
}

impl Planner<'_> {
    pub fn is_ahead_of_the_server(&self, draft: &Draft) -> bool {
        let id = draft.id();
        id.namespace().is_some_and(|namespace| self.new_namespaces.contains(namespace))
            || self.new_kinds.contains(&(id.kind.clone(), draft.object().version().into()))
    }

    pub fn member_uids(&self) -> HashSet<String> {
        self.record.members.values().map(|member| member.uid.clone()).collect()
    }

    /// A revision that has not succeeded may have held an object back for a reason, so only what it wrote counts.
    fn is_repaired(&self, draft: &Draft) -> bool {
        let was_written = self.record.members.get(draft.id()).is_some_and(|member| member.applied == draft.fingerprint);
        !draft.object().is_hook()
            && (was_written || self.record.latest().is_some_and(|latest| latest.outcome.is_success()))
    }

    /// What becomes of the members that neither the target nor its hooks have, and the entries that are void.
    async fn unwanted(&self, finished: &Set, hooks: &[(Draft, Hook)]) -> Result<(Vec<Removal>, HashSet<ObjectId>)> {
        let mut wanted: HashSet<&ObjectId> = hooks.iter().map(|(draft, _)| draft.id()).collect();
        if self.target.course == Course::Repair {
            wanted.extend(self.record.members.keys());
        } else if self.target.intent != Intent::Delete {
            wanted.extend(finished.objects().map(|object| &object.id));
        }
        self.removals(&wanted).await
    }

    fn needs_write(&self, content: &str, writes: &[Write], removals: &[Removal], labellings: &[Labelling]) -> bool {
        let is_current =
            self.record.latest().is_some_and(|latest| latest.outcome.is_success() && latest.content == content);
        !is_current
            || matches!(self.target.intent, Intent::Delete | Intent::Orphan)
            || writes.iter().any(|write| write.mode != Mode::Leave)
            || removals.iter().any(Removal::deletes)
            || labellings.iter().any(|labelling| labelling.needs_write)
    }

    /// What can be told only once every object has been decided.
    async fn settle(&self, writes: &mut [Write], removals: &mut [Removal]) -> Result<()> {
        self.settle_handovers(writes, removals);
        self.settle_checks(writes).await;
        if !self.target.options.no_dry_run {
            self.release.check_write_rights(writes).await?;
        }
        self.warn_of_stray_subjects();
        self.explain_helm_adoption(writes);
        Ok(())
    }

    async fn drafts(&mut self, finished: &Set) -> Result<Vec<Draft>> {
        let (release, target) = (self.release, self.target);
        let crds = finished.objects().filter(|object| object.id.kind.is_crd());
        let crds: HashMap<GroupKind, &Value> =
            crds.map(|crd| (GroupKind::defined_by(&crd.value), &crd.value)).collect();
        let mut schemas: HashMap<Resource, Option<Arc<Value>>> = HashMap::new();
        let mut drafts = Vec::new();
        for (index, entry) in finished.present() {
            let (object, id) = (&entry.object, &entry.object.id);
            if let Some(hook) = Hook::of(object)? {
                for event in hook.unknown_events() {
                    self.reporter.warn(format!(
                        "{id} ({}): `{event}` is not one of Helm's hooks, so nothing runs it then",
                        object.origin
                    ));
                }
                if !hook.ever_runs() {
                    let is_test = hook.unknown_events().next().is_none();
                    self.reporter.note(format!("skipping {id}{}", if is_test { ": it is a test hook" } else { "" }));
                    continue;
                }
            }
            let own_crd = crds.get(&id.kind).copied();
            let resource = self.locate(object, own_crd).await.with_context(|| format!("{}: {id}", object.origin))?;
            let mut schema = None;
            if let Some(resource) =
                resource.as_ref().filter(|_| !id.kind.is_built_in() && body::has_nulls(&object.value))
            {
                if !schemas.contains_key(resource) {
                    let found = match own_crd {
                        Some(crd) => crd::schema(crd, object.version()).cloned(),
                        None => crd::live_schema(&release.cluster, resource)
                            .await
                            .with_context(|| format!("cannot read the schema of {}", id.kind))?,
                    };
                    schemas.insert(resource.clone(), found.map(Arc::new));
                }
                schema = schemas.get(resource).cloned().flatten();
            }
            let live = self.view.get(id, Some(object.version())).await.with_context(|| format!("cannot read {id}"))?;
            if id.kind.is("Namespace") && live.is_none() {
                self.new_namespaces.insert(id.name.clone());
            }
            let mut draft = Draft::new(release, target, index, resource, schema)?;
            draft.meet(release, finished.entries[index].clone(), live)?;
            drafts.push(draft);
        }
        Ok(drafts)
    }

    /// Where the server keeps an object, or will once the target's own APIs are installed.
    async fn locate(&mut self, object: &Object, own_crd: Option<&Value>) -> Result<Option<Resource>> {
        let (cluster, kind, version) = (&self.release.cluster, &object.id.kind, object.version());
        if let Some(resource) = cluster.resolve(kind, Some(version)).await? {
            return Ok(Some(resource));
        }
        self.new_kinds.insert((kind.clone(), version.into()));
        let coming = own_crd.and_then(|crd| Resource::defined_by(crd, version));
        let serves_it = |other: &Object| other.id.kind.is(API_SERVICE) && other.value["spec"]["group"] == kind.group();
        if coming.is_some() || self.target.shaped.set.objects().any(serves_it) {
            return Ok(coming);
        }
        match cluster.resolve(kind, None).await? {
            Some(other) => bail!(
                "the server has no `{kind}` at version {version}\n help: use `apiVersion: {}`",
                other.api_version()
            ),
            None if kind.group() == "extensions" => {
                bail!("the API group `extensions` has been removed\n help: use `apps/v1`, or `networking.k8s.io/v1`")
            }
            None => bail!("the server has no kind `{kind}`\n help: check its spelling, or put its CRD in the input"),
        }
    }

    async fn check_namespace_exists(&self) -> Result<()> {
        let is_missing = match self.view.get(&self.release.own_namespace(), None).await {
            Err(error) if error.is::<Forbidden>() => false,
            live => live?.is_none(),
        };
        let name = &self.release.namespace;
        ensure!(
            !is_missing || self.new_namespaces.contains(name),
            "the namespace `{name}` does not exist\n help: pass `--create-namespace`"
        );
        Ok(())
    }

    fn is_foreign_namespace(&self, draft: &Draft) -> bool {
        draft.id().kind.is("Namespace")
            && draft.live.as_ref().is_some_and(|live| !self.release.owns(self.record, draft.id(), live))
    }

    async fn labellings(&self, foreign: &[Draft]) -> Result<Vec<Labelling>> {
        let mut labellings = Vec::new();
        for draft in foreign {
            if let Some(live) = &draft.live {
                labellings.push(self.labelling(draft.id(), Some(&draft.entry), live).await?);
            }
        }
        for name in self.record.labelled_namespaces.iter().filter(|_| self.target.intent != Intent::Orphan) {
            let id = ObjectId::new("Namespace", None, name);
            if !foreign.iter().any(|draft| *draft.id() == id)
                && let Some(live) = self.view.get(&id, None).await?
            {
                labellings.push(self.labelling(&id, None, &live).await?);
            }
        }
        Ok(labellings)
    }

    /// Also the name that Helm's hooks know it by. What is adopted has been installed already.
    fn operation(&self, adopts: bool) -> (Operation, &'static str) {
        match self.target.intent {
            Intent::Rollback(number) => (Operation::Rollback(number), "rollback"),
            Intent::Delete | Intent::Orphan => (Operation::Delete, "delete"),
            Intent::Apply if self.record.last_success().is_some() => (Operation::Upgrade, "upgrade"),
            Intent::Apply if adopts || self.record.revisions.iter().any(|revision| revision.adopts) => {
                (Operation::Install, "upgrade")
            }
            Intent::Apply => (Operation::Install, "install"),
        }
    }

    /// The hooks of this occasion. One that stands in for an ordinary object only creates it early.
    fn sort_hooks(&self, drafts: Vec<Draft>, occasion: &str, writes: &[Write]) -> Result<Vec<(Draft, Hook)>> {
        let mut hooks = Vec::new();
        for draft in drafts {
            let Some(mut hook) = Hook::of(draft.object())? else { continue };
            if let Some(ordinary) = writes.iter().find(|write| write.draft.id() == draft.id()) {
                hook.events.retain(|event| event.starts_with("pre-") && ordinary.mode == Mode::Create);
                (hook.delete_on_success, hook.delete_on_failure) = (false, false);
            }
            if hook.runs_on(occasion) && !self.is_foreign_namespace(&draft) {
                hooks.push((draft, hook));
            }
        }
        Ok(hooks)
    }

    /// Tells the refusals that this apply will itself cure from those that block it.
    async fn settle_checks(&self, writes: &mut [Write]) {
        let components: HashMap<ObjectId, Arc<str>> = writes
            .iter()
            .filter_map(|write| Some((write.change.id.clone(), write.change.component.clone()?)))
            .collect();
        let mut prerequisites = Prerequisites::default();
        writes
            .iter()
            .filter(|write| write.change.alters_the_cluster())
            .for_each(|write| prerequisites.add(write.draft.object()));
        for Write { draft, change, check, hook, .. } in
            writes.iter_mut().filter(|write| write.change.action != Action::Blocked)
        {
            change
                .notes
                .extend(hook.iter().map(|hook| format!("a hook: {}, weight {}", hook.events.join(", "), hook.weight)));
            let object = draft.object();
            let mut needed = match check {
                Check::Passed | Check::After(_) => continue,
                Check::Refused(error) if error.dead_webhook().is_some() => Vec::new(),
                Check::Refused(error) if !matches!(error.code, 403 | 404) => prerequisites.of_schema(object),
                Check::Refused(_) | Check::Skipped => {
                    [prerequisites.of_schema(object), prerequisites.of_admission(object)].concat()
                }
            };
            needed.retain(|id| *id != object.id);
            let comes_later =
                |id: &&ObjectId| match (&self.target.recipe.package, components.get(*id), &change.component) {
                    (Some(package), Some(other), Some(own)) => {
                        package.waits_for(other, own) && !self.release.is_own_namespace(id)
                    }
                    _ => false,
                };
            if let Some(late) = needed.iter().find(comes_later) {
                change.block(format!(
                    "it needs {late}, whose component starts only after its own\n help: turn their `dependsOn` round"
                ));
                continue;
            }
            let names: Vec<String> = needed.iter().map(ObjectId::to_string).collect();
            change.unchecked = Some(match check {
                Check::Refused(error) if webhook::is_worth_waiting_for(error, object, &self.target.shaped.set) => {
                    "until this release's own webhook is up".into()
                }
                Check::Refused(error) if needed.is_empty() => {
                    let explained = crate::cluster::webhook::explain(&self.release.cluster, error).await;
                    change.block(format!("{}: {explained}", object.origin));
                    continue;
                }
                _ if needed.is_empty() => "until its API is served".into(),
                _ => format!("until {} {} written", names.join(" and "), if names.len() == 1 { "is" } else { "are" }),
            });
            *check = Check::After(needed);
        }
    }

    fn warn_of_stray_subjects(&self) {
        let objects = || self.target.shaped.set.objects();
        let accounts: BTreeSet<&ObjectId> =
            objects().map(|object| &object.id).filter(|id| id.kind.is("ServiceAccount")).collect();
        for binding in objects().filter(|object| object.id.kind.group() == "rbac.authorization.k8s.io") {
            for subject in
                binding.value["subjects"].items().iter().filter(|subject| subject["kind"] == "ServiceAccount")
            {
                let namespace = subject["namespace"].as_str().or(binding.id.namespace());
                let named = ObjectId::new("ServiceAccount", namespace, subject["name"].text());
                if let Some(own) =
                    accounts.iter().find(|own| own.name == named.name).filter(|_| !accounts.contains(&named))
                {
                    let (id, namespace) = (&binding.id, namespace.unwrap_or_default());
                    self.reporter
                        .warn(format!("{id} names {named}, but the input has {own}; did you mean `-n {namespace}`?"));
                }
            }
        }
    }

    fn explain_helm_adoption(&self, writes: &[Write]) {
        let adopted =
            writes.iter().filter(|write| write.mode == Mode::Adopt).filter_map(|write| write.draft.live.as_deref());
        let releases: BTreeSet<(&str, &str)> = adopted.filter_map(marks::helm_release).collect();
        // These come from annotations and go into a command, so anything but a plain name is left out.
        let is_plain = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
        for (namespace, name) in releases.into_iter().filter(|(namespace, name)| is_plain(namespace) && is_plain(name))
        {
            self.reporter.note(format!(
                "`helm uninstall` would delete what is adopted; once all of that release's objects are, drop only Helm's record: kubectl delete secret -n {namespace} -l owner=helm,name={name}"
            ));
        }
    }
}
