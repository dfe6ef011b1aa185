//! Real hosts under load and seeded faults, and one checker of what they promised meanwhile.
//!
//! `REPRISE_SEED` chooses other faults. A seed fixes which come, and after how much of the load, but
//! not what they catch each node doing.

mod checker;
mod havoc;
mod workload;

use std::{env, path::PathBuf, thread, time::Instant};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tokio::runtime::Builder;

use self::{
    havoc::{Fault, Site},
    workload::Workload,
};

/// The load comes in so many jobs for each fault. A job has one to three runs.
struct Size {
    faults: usize,
    jobs_each: usize,
}

const SHORT: Size = Size {
    faults: 14,
    jobs_each: 40,
};

#[test]
fn three_nodes_on_postgres_keep_their_promises() {
    endure(Site::postgres(None), SHORT);
}

#[test]
fn a_host_on_sqlite_keeps_its_promises() {
    endure(Site::sqlite(None), SHORT);
}

#[test]
#[ignore = "it takes minutes; `make soak` runs it"]
fn soak_on_postgres() {
    let (faults, jobs_each) = (203, 340);
    let runs = endure(Site::postgres(soaked()), Size { faults, jobs_each });
    assert!(runs >= 100_000);
}

#[test]
#[ignore = "it takes minutes; `make soak` runs it"]
fn soak_on_sqlite() {
    let (faults, jobs_each) = (200, 340);
    let runs = endure(Site::sqlite(soaked()), Size { faults, jobs_each });
    assert!(runs >= 100_000);
}

fn soaked() -> Option<PathBuf> {
    env::var_os("REPRISE_BIN").map(Into::into)
}

/// Returns how many runs were checked.
fn endure(mut site: Site, Size { faults, jobs_each }: Size) -> usize {
    let seed = env::var("REPRISE_SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("REPRISE_SEED={seed}");
    let (mut chance, began) = (ChaCha8Rng::seed_from_u64(seed), Instant::now());
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let workload = Workload::new(site.apis(), faults * jobs_each, chance.random());
    runtime.block_on(workload.deploy());

    let plan = Fault::plan(site.kinds(), faults, &mut chance);
    let expected = thread::scope(|scope| {
        // The load waits for each fault to begin and goes on through it, so neither outruns the other.
        scope.spawn(|| {
            let _ends_the_load = workload.abandon_on_panic();
            for (number, fault) in plan.into_iter().enumerate() {
                let begun = number * jobs_each + chance.random_range(1..jobs_each / 2);
                workload.allow((number + 1) * jobs_each);
                if !workload.wait_until_begun(begun) {
                    return;
                }
                site.suffer(fault, &mut chance, &workload);
            }
        });
        let _ends_the_faults = workload.abandon_on_panic();
        runtime.block_on(workload.run())
    });
    let loaded = began.elapsed();
    let findings = runtime.block_on(checker::check(&site, &expected));
    println!(
        "{} runs and {faults} faults in {loaded:.0?}, checked after {:.0?}; {} requests were \
         repeated; {findings:?}",
        expected.len(),
        began.elapsed(),
        workload.repeats(),
    );
    assert!(workload.repeats() > 0, "no fault caught a request");
    expected.len()
}
