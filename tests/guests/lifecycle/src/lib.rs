//! Guests for the tests of the engine. Most do what their input tells them to.

mod activities;
mod family;
mod messages;
mod troubled;

use activities::*;
use family::*;
use messages::*;
use reprise_sdk::prelude::*;
use troubled::*;

#[rustfmt::skip]
export_app!(
    call, flaky, work, crawl, explode, spin, embed, fetch,
    nap, daily, refuse, relay, heir, parent, founder, both, mentor,
    desk, collect, listen, tell, tagged, published,
    fragile, trapping,
);
