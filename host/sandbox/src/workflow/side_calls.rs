//! Calls that run in an instance which is then thrown away, so that they cannot disturb a run.

use std::sync::Arc;

use reprise_core::{
    Failure, Fault, Limits, Manifest, Name, NodeDeclaration, Payload, QueryDeclaration, Timestamp,
    Update, executor::Executor,
};
use wasmtime::{
    Result,
    component::{ComponentNamedList, Lift, Lower},
    error::Context as _,
};

use super::WorkflowInstance;
use crate::{
    Account, App,
    app::Code,
    bindings::{program, types},
    guard, trap,
};

const MAX_ITEMS: usize = 10_000;

impl App {
    /// Says whether `input` fits the type that a workflow takes, or a node's config.
    pub async fn check_input(
        &self,
        account: &Arc<Account>,
        workflow: &Name,
        input: &Payload,
    ) -> Result<(), Failure> {
        let instance = WorkflowInstance::new(self, account).await?;
        let arguments = (types::Call::new(workflow, input),);
        let checked = instance.call_once::<_, Result<(), String>>("check-input", arguments);
        let checked = checked.await.map_err(trap::explain)?;
        checked.map_err(|reason| Failure::new(Failure::BAD_INPUT, reason))
    }

    /// Answers the manifest's query at `index` from a run's published state.
    pub async fn query(
        &self,
        account: &Arc<Account>,
        index: usize,
        state: &Payload,
        input: &Payload,
        now: Timestamp,
    ) -> Result<Payload, Failure> {
        let mut instance = WorkflowInstance::new(self, account).await?;
        instance.store.data_mut().executor.set_clock(now);
        let [state, input] = [state, input].map(|json| json.as_str().as_bytes());
        let arguments = (index as u32, state, input);
        let answer = instance.call_once::<_, Result<Vec<u8>, types::Failure>>("query", arguments);
        match answer.await.map_err(trap::explain)? {
            Ok(json) => Ok(account.limits.guest_payload(&json)?),
            Err(failure) => Err(failure.checked(&account.limits)?),
        }
    }
}

impl WorkflowInstance {
    pub(crate) async fn describe(
        code: &Arc<Code>,
        account: &Arc<Account>,
    ) -> Result<Manifest, Failure> {
        let describing = async {
            let executor = Executor::new(account.limits.clone());
            let instance = Self::with_executor(code, account, executor).await?;
            instance.call_once("describe", ()).await
        };
        let declared = describing.await.map_err(trap::explain)?;
        Ok(manifest(declared, &account.limits)?)
    }

    /// A trap in the validator is a refusal like any other.
    pub(super) async fn validate_on_copy(&mut self, update: &Update) -> Result<(), Failure> {
        let copy = self.copy().await.map_err(trap::explain)?;
        let meter = &copy.store.data().guard.meter;
        // It runs within an activation, whose own meter counts it.
        meter.set_free(true);
        let account = meter.account.clone();
        let arguments = (types::Call::new(&update.name, &update.input),);
        let verdict = copy.call_once::<_, Result<(), types::Failure>>("validate", arguments);
        match verdict.await.map_err(trap::explain)? {
            Ok(()) => Ok(()),
            Err(refusal) => Err(refusal.checked(&account.limits)?),
        }
    }

    async fn call_once<A, R>(mut self, name: &str, arguments: A) -> Result<R>
    where
        A: ComponentNamedList + Lower + Send + Sync,
        R: Lift + Send + Sync + 'static,
    {
        let store = &mut self.store;
        let index = self
            .instance
            .get_export_index(&mut *store, Some(&self.code.program), name);
        let index = index.context("the app lacks an export")?;
        let function = self
            .instance
            .get_typed_func::<A, (R,)>(&mut *store, index)?;
        let meter = guard::rearm(store);
        Ok(meter.run(function.call_async(store, arguments)).await?.0)
    }
}

fn manifest(declared: program::Manifest, limits: &Limits) -> Result<Manifest, Fault> {
    if declared.workflows.len() + declared.activities.len() + declared.queries.len() > MAX_ITEMS {
        return Err(Fault::Misuse(format!("it has over {MAX_ITEMS} items")));
    }
    let twice = |kind, name| Fault::Misuse(format!("it has two {kind} called `{name}`"));
    let mut manifest = Manifest::default();
    for name in declared.workflows {
        if name.contains('/') {
            return Err(Fault::Misuse(format!(
                "workflow {name:?} has a `/` in its name"
            )));
        }
        if !manifest.workflows.insert(name.parse()?) {
            return Err(twice("workflows", name));
        }
    }
    for program::ActivityDeclaration { name, defaults } in declared.activities {
        let earlier = manifest
            .activities
            .insert(name.parse()?, defaults.checked()?);
        if earlier.is_some() {
            return Err(twice("activities", name));
        }
    }
    for program::QueryDeclaration { name, workflow } in declared.queries {
        let query = QueryDeclaration {
            name: name.parse()?,
            workflow: workflow.map(Name::try_from).transpose()?,
        };
        if let Some(workflow) = &query.workflow
            && !manifest.workflows.contains(workflow)
        {
            let problem = format!("query `{name}` is for workflow `{workflow}`, which it lacks");
            return Err(Fault::Misuse(problem));
        }
        if manifest.queries.contains(&query) {
            return Err(twice("queries", name));
        }
        manifest.queries.push(query);
    }
    for program::NodeDeclaration {
        activity,
        reads,
        config,
    } in declared.nodes
    {
        let reads = reads.map(|fields| fields.into_iter().map(Name::try_from).collect());
        let node = NodeDeclaration {
            reads: reads.transpose()?,
            config: limits.guest_payload(&config)?,
        };
        let declared = manifest.declare_node(activity.parse()?, node);
        declared.map_err(Fault::Misuse)?;
    }
    Ok(manifest)
}
