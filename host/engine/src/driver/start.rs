//! Finds the run that a turn is about, or makes it.

use reprise_core::{Job, Parent, Payload, RunId, Start, Version};
use reprise_store::{Address, Disposition, Identity, Run, WorkflowName};

use super::{Driver, Loaded, Setback};
use crate::{
    Error, Tenant,
    mail::{Action, Opening},
    quotas::Room,
};

/// What any new run is made from.
pub(crate) struct Origin {
    pub address: Address,
    pub run_id: RunId,
    pub workflow: WorkflowName,
    pub version: Version,
    pub input: Payload,
    pub parent: Option<Parent>,
}

/// A run that a start has made, and that is not stored yet.
pub(super) struct Opened {
    pub first_job: Job,
    pub replaces: Option<RunId>,
    pub room: Room,
}

impl Driver {
    /// Loads the newest run, or for a start perhaps makes one.
    ///
    /// Most ids are fresh, so with `expect_no_run` a start skips the read and lets the commit's
    /// fence find out.
    pub(super) async fn find_run(
        &mut self,
        action: Option<&Action>,
        expect_no_run: bool,
    ) -> Result<Option<Opened>, Setback> {
        let opening = match action {
            Some(Action::Start(opening)) => Some(&**opening),
            _ => None,
        };
        if self.loaded.is_none() && !(expect_no_run && opening.is_some() && !self.claimed) {
            self.load().await?;
        }
        let Some(opening) = opening else {
            return Ok(None);
        };
        let newest = self.loaded.as_ref().map(|loaded| &*loaded.run);
        if let Some(run) = newest
            && (run.standing.status.is_open()
                || !opening.reuse_id
                || knows_key(&self.tenant, run, opening).await?)
        {
            let repeated = check_repeat(run, opening).map_err(Setback::Refused);
            // A run that has closed can be erased or replaced without its driver.
            let standing = &run.standing;
            let is_over = !standing.status.is_open() && standing.disposition != Disposition::Held;
            self.loaded.take_if(|_| is_over && repeated.is_err());
            return repeated.map(|()| None);
        }
        let replaces = newest.map(|run| run.identity.run_id);
        let room = match self.tenant.admit_start(opening.input.size()).await {
            Ok(room) => room,
            // Repeating a start takes no room, so look before refusing.
            Err(_) if expect_no_run && replaces.is_none() => return Err(Setback::Stale),
            Err(full) => return Err(Setback::Refused(full)),
        };
        let origin = Origin {
            address: self.address.clone(),
            run_id: self.tenant.host().new_run_id(),
            workflow: opening.workflow.clone(),
            version: opening.version.clone(),
            input: opening.input.clone(),
            parent: None,
        };
        let (mut run, start) = origin.create(&self.tenant);
        run.standing.notes.version_chosen = opening.version_chosen;
        self.drop_attempts();
        self.loaded = Some(Loaded::new(run));
        Ok(Some(Opened {
            first_job: Job::InitializeWorkflow(start),
            replaces,
            room,
        }))
    }
}

impl Origin {
    /// The run's row and the content of its first job.
    pub fn create(self, tenant: &Tenant) -> (Run, Box<Start>) {
        let host = tenant.host();
        let start = Box::new(Start {
            workflow: self.workflow.name.clone(),
            id: self.address.id.clone(),
            run_id: self.run_id,
            input: self.input,
            seed: host.new_seed(),
            started_at: host.clock.now(),
            parent: self.parent.clone(),
            continued_from: None,
            signals: Vec::new(),
        });
        let identity = Identity {
            address: self.address,
            run_id: self.run_id,
            chain: self.run_id,
            workflow: self.workflow,
            fingerprint: fingerprint(&start.input),
            parent: self.parent,
            created_at: start.started_at,
        };
        (Run::new(identity, self.version), start)
    }
}

/// Whether `run` has had this very start before.
async fn knows_key(tenant: &Tenant, run: &Run, opening: &Opening) -> Result<bool, Setback> {
    let keys = Vec::from_iter(opening.key.clone());
    Ok(!keys.is_empty()
        && !tenant
            .store()
            .requests(run.identity.chain, keys)
            .await?
            .is_empty())
}

pub(super) fn check_repeat(run: &Run, opening: &Opening) -> Result<(), Error> {
    let identity = &run.identity;
    let difference = if identity.workflow != opening.workflow {
        format!("as a run of {}", identity.workflow)
    } else if identity.fingerprint != fingerprint(&opening.input) {
        match opening.inheritance {
            Some(_) => "and is not this fork".to_owned(),
            None => "with another input".to_owned(),
        }
    } else {
        return Ok(());
    };
    let remedy = match run.standing.status.is_open() {
        true => "choose another id",
        false => "choose another id, or ask to reuse this one",
    };
    let id = &identity.address.id;
    let message = format!("run {id} already exists {difference}; {remedy}");
    Err(Error::Conflict(message))
}

fn fingerprint(input: &Payload) -> [u8; 32] {
    blake3::hash(input.canonical().as_str().as_bytes()).into()
}
