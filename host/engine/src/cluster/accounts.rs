//! Adds what a tenant uses on this node to its totals, and brings the other nodes' share back.

use std::{array, collections::HashMap, time::Duration};

use futures::future::join_all;
use parking_lot::Mutex;
use reprise_store::{Peers, Totals};

use crate::{Quotas, Result, Tenant, Usage, engine::Tenants};

/// The fields of [`Totals`], in their order.
type Counts = [i64; 5];
const OPEN_RUNS: usize = 4;

/// How a tenant's meter, which shows its usage on all nodes, divides between this and the others.
#[derive(Default)]
pub(crate) struct Books {
    /// The other nodes' part of the meter.
    theirs: Mutex<Counts>,
    /// How much of this node's part the totals have.
    reported: Mutex<Counts>,
}

impl Tenants {
    /// Only one call is under way at a time.
    pub async fn settle_accounts(&self, peers: &Peers) -> Result<()> {
        peers.check_contact()?;
        let tenants = self.all();
        let reports = join_all(tenants.iter().map(|tenant| tenant.report_usage(peers))).await;
        reports.into_iter().collect::<Result<()>>()?;
        let opened = tenants.iter().map(|it| (it.name(), it.own()[OPEN_RUNS]));
        let opened: HashMap<_, _> = opened.collect();
        for (name, totals) in peers.totals().await? {
            let tenant = self.get(&name);
            let mut own = *tenant.0.books.reported.lock();
            own[OPEN_RUNS] = opened.get(&name).copied().unwrap_or(0);
            tenant.learn(|theirs| *theirs = less(counts(totals), own));
        }
        Ok(())
    }
}

impl Tenant {
    /// Counts the open runs of all nodes afresh, if the tenant has a quota of its own for them.
    pub(crate) async fn count_open_everywhere(&self, peers: &Peers) -> Result<()> {
        if self.0.quotas.open_runs != Quotas::default().open_runs {
            let own = self.own()[OPEN_RUNS];
            let all = peers.totals_of(self.name()).await?.open_runs;
            self.learn(|theirs| theirs[OPEN_RUNS] = all - own);
        }
        Ok(())
    }

    /// A report whose fate is unknown is not repeated, so usage is never counted twice.
    async fn report_usage(&self, peers: &Peers) -> Result<()> {
        let own = self.own();
        let before = std::mem::replace(&mut *self.0.books.reported.lock(), own);
        let [cpu_micros, activations, attempts, stored_bytes, _] = less(own, before);
        let more = Totals {
            cpu_micros,
            activations,
            attempts,
            stored_bytes,
            open_runs: 0,
        };
        if more != Totals::default() {
            peers.add_to_totals(self.name(), more).await?;
        }
        Ok(())
    }

    /// This node's part of the meter.
    fn own(&self) -> Counts {
        let theirs = self.0.books.theirs.lock();
        less(metered(&self.usage()), *theirs)
    }

    fn learn(&self, change: impl FnOnce(&mut Counts)) {
        let mut theirs = self.0.books.theirs.lock();
        let mut wanted = *theirs;
        change(&mut wanted);
        self.0.meter.count(|usage| {
            let own = less(metered(usage), *theirs);
            let all: Counts = array::from_fn(|n| (own[n] + wanted[n]).max(0));
            *theirs = less(all, own);
            let [cpu_micros, activations, attempts, bytes, open_runs] = all.map(|it| it as u64);
            usage.cpu = Duration::from_micros(cpu_micros);
            (usage.activations, usage.attempts) = (activations, attempts);
            (usage.stored_bytes, usage.open_runs) = (bytes, open_runs);
        });
    }
}

fn less(all: Counts, part: Counts) -> Counts {
    array::from_fn(|n| all[n] - part[n])
}

fn counts(it: Totals) -> Counts {
    let (cpu, bytes) = (it.cpu_micros, it.stored_bytes);
    [cpu, it.activations, it.attempts, bytes, it.open_runs]
}

fn metered(it: &Usage) -> Counts {
    let (cpu, bytes) = (it.cpu.as_micros() as u64, it.stored_bytes);
    [cpu, it.activations, it.attempts, bytes, it.open_runs].map(|count| count as i64)
}
