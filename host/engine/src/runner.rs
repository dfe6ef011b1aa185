//! Runs one activity attempt: in its turn, under its deadline.

use std::{panic::AssertUnwindSafe, sync::Arc};

use async_trait::async_trait;
use futures::FutureExt;
use reprise_core::{
    ActivityFailure, ActivityOptions, AttemptResult, Failure, Millis, Name, Timestamp,
};
use reprise_sandbox::{Account, App, Attempt, HeldMemory};
use reprise_store::Term;
use tokio::sync::mpsc::UnboundedSender;

use crate::{Tenant, mail::Mail};

/// Runs activity attempts natively, or decides how the sandbox does.
#[async_trait]
pub trait Runner: Send + Sync {
    /// Runs an attempt, or passes it on to `sandboxed`. It is dropped at the attempt's deadline.
    async fn run(&self, attempt: &Arc<Attempt>, sandboxed: Sandboxed) -> AttemptResult;

    /// Whether it runs this external activity too, which outside workers then never see.
    fn takes_external(&self, _tenant: &Name, _activity: &Name) -> bool {
        true
    }
}

/// The app's own code for an activity.
#[derive(Clone)]
pub struct Sandboxed {
    app: Arc<App>,
    tenant: Tenant,
    options: ActivityOptions,
}

/// An attempt that is to start.
pub(crate) struct Launch {
    pub attempt: Arc<Attempt>,
    pub app: Arc<App>,
    /// With the activity's defaults filled in.
    pub options: ActivityOptions,
    /// Whether a host may have run this attempt before it crashed.
    pub is_repeat: bool,
    /// The memory of an input that the store does not hold.
    pub _input_memory: Option<HeldMemory>,
}

pub(crate) struct Finished {
    pub time: Timestamp,
    pub attempt: Arc<Attempt>,
    pub result: AttemptResult,
    /// The delay before the next attempt, if there is to be one.
    pub retry: Option<Millis>,
}

impl Sandboxed {
    /// Runs an attempt in a fresh instance.
    pub async fn run(&self, attempt: &Arc<Attempt>) -> AttemptResult {
        self.app.run_activity(&self.tenant.0.account, attempt).await
    }

    /// Runs an attempt on another account and on the current runtime's clock, and returns nothing
    /// if its deadline passes. A simulation, whose own clock stands still meanwhile, needs this.
    pub async fn run_until_overdue(
        &self,
        account: &Arc<Account>,
        attempt: &Arc<Attempt>,
    ) -> Option<AttemptResult> {
        tokio::select! {
            biased;
            result = self.app.run_activity(account, attempt) => Some(result),
            _ = attempt.overdue(&self.options, || {}) => None,
        }
    }

    /// Whose activity it is.
    pub fn tenant(&self) -> &Name {
        self.tenant.name()
    }

    /// How the activity runs, with its defaults filled in.
    pub fn options(&self) -> &ActivityOptions {
        &self.options
    }
}

impl Launch {
    /// On a shared store, it begins only in the `term` in which its run is held.
    pub async fn run(
        self,
        tenant: Tenant,
        driver: UnboundedSender<Mail>,
        term: Option<Term>,
    ) -> Finished {
        tenant.keep_in_step().await;
        let _places = tenant.place_attempt(&self.attempt.task.activity).await;
        if let Some((peers, term)) = tenant.store().peers().zip(term)
            && !peers.is_in(term)
        {
            Box::pin(peers.until_in(term)).await;
        }
        let result = if self.attempt.is_cancelled() && !self.is_repeat {
            Err(Failure::cancelled().into())
        } else {
            tenant.0.meter.count(|usage| usage.attempts += 1);
            // A driver that has gone drops this attempt too.
            let tell_driver = || drop(driver.send(Mail::Heartbeat(self.attempt.task.seq)));
            tokio::select! {
                biased;
                result = self.work(&tenant) => result,
                overdue = self.attempt.overdue(&self.options, tell_driver) => Err(overdue.into()),
            }
        };
        let failed = result.as_ref().err();
        Finished {
            time: tenant.host().clock.now(),
            retry: failed.and_then(|failed| self.options.retry_delay(&self.attempt.task, failed)),
            attempt: self.attempt,
            result,
        }
    }

    async fn work(&self, tenant: &Tenant) -> AttemptResult {
        let sandboxed = Sandboxed {
            app: self.app.clone(),
            tenant: tenant.clone(),
            options: self.options.clone(),
        };
        let work = async {
            let Some(runner) = &tenant.host().options.runner else {
                return sandboxed.run(&self.attempt).await;
            };
            let result = runner.run(&self.attempt, sandboxed).await?;
            match tenant.limits().check_payload_size(result.size()) {
                Ok(()) => Ok(result),
                Err(limit) => Err(ActivityFailure::for_good(Failure::new(
                    Failure::LIMIT,
                    limit.to_string(),
                ))),
            }
        };
        let panicked = || Failure::new(Failure::PANIC, "the activity panicked");
        let result = AssertUnwindSafe(work).catch_unwind().await;
        result.unwrap_or_else(|_| Err(panicked().into()))
    }
}
