//! Measures Reprise through its real interfaces, with default settings, and checks every result.
//!
//! `make bench` runs every case, and `make bench CASES="chain3 replay"` runs some.

mod commands;
mod console;
mod explore;
mod graphs;
mod load;
mod long_runs;
mod payloads;
mod populate;
mod report;
mod runs;
mod sleepers;
mod soak;
mod takeover;
mod tenants;

const CASES: &[(&str, fn())] = &[
    ("disk", runs::disk),
    ("chain3", runs::chain3),
    ("chain3-postgres", runs::chain3_postgres),
    ("chain1000", runs::chain1000),
    ("fanout1000", runs::fanout1000),
    ("cycle1000", graphs::cycle1000),
    ("graph-nodes", graphs::nodes),
    ("graph-resume", graphs::resume),
    ("messages", runs::messages),
    ("signals", payloads::signals),
    ("updates", payloads::updates),
    ("queries", payloads::queries),
    ("activities", payloads::activities),
    ("children", payloads::children),
    ("workers", payloads::workers),
    ("history", payloads::history),
    ("list", payloads::list),
    ("deploy", commands::deploy),
    ("commands", commands::commands),
    ("replay", runs::replay),
    ("resume", long_runs::resume),
    ("upgrade", long_runs::upgrade),
    ("explore", explore::order_saga),
    ("startup", runs::startup),
    ("takeover", takeover::takeover),
    ("sleepers", sleepers::sleepers),
    ("console", console::console),
    ("fairness", tenants::fairness),
    ("tenants1000", tenants::tenants1000),
    ("soak", soak::soak),
];

fn main() {
    let arguments = std::env::args().skip(1);
    let wanted: Vec<_> = arguments.filter(|word| !word.starts_with('-')).collect();
    let known: Vec<_> = CASES.iter().map(|(name, _)| *name).collect();
    for name in &wanted {
        assert!(known.contains(&&**name), "{name} is not one of {known:?}");
    }
    for (name, case) in CASES {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            println!("{name}");
            case();
        }
    }
}
