//! An order saga: reserve the items, have a large order approved, take the payment, and ship. If a
//! step fails or the order is cancelled, the steps before it are undone.
//!
//! ```text
//! reprise run examples/order fulfil --input @examples/order/order.json
//!
//! reprise run examples/order fulfil --input @examples/order/large-order.json --id order-17
//! reprise query order-17 status
//! reprise signal order-17 approve --input true
//! ```

mod services;
#[cfg(test)]
mod tests;

use reprise_sdk::prelude::*;
use serde::{Deserialize, Serialize};

use crate::services::{Hold, Payment, charge, refund, release, reserve, ship};

/// An order above this total needs a person's approval.
const APPROVAL_ABOVE_CENTS: u64 = 100_000;
const APPROVAL_DEADLINE: Duration = Duration::from_hours(48);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Order {
    customer: String,
    items: Vec<Item>,
    /// How long the customer can still cancel after paying.
    grace_seconds: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Item {
    sku: String,
    quantity: u32,
    unit_cents: u32,
}

#[derive(Debug, Serialize, Deserialize)]
struct Receipt {
    total_cents: u64,
    payment: String,
    tracking: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stage {
    Reserving,
    AwaitingApproval,
    Paying,
    Paid,
    Shipping,
    Shipped,
    Abandoned,
}

#[workflow]
async fn fulfil(order: Order) -> Result<Receipt> {
    upsert_search_attributes([("customer", &order.customer)]);
    let outcome = saga(async |saga| process(saga, &order).await).await;
    enter(match outcome {
        Ok(_) => Stage::Shipped,
        Err(_) => Stage::Abandoned,
    });
    outcome
}

/// Each compensation is registered before its step, since a step that fails may still have had
/// its effect: a payment can go through while its answer is lost.
async fn process(saga: &Saga<'_>, order: &Order) -> Result<Receipt> {
    let reference = workflow_info().run_id;
    let total_cents = order.items.iter().map(Item::cents).sum();

    enter(Stage::Reserving);
    let reservations = order.items.iter().enumerate().map(|(line, item)| {
        let hold = Hold {
            reference: format!("{reference}/{line}"),
            item: item.clone(),
        };
        saga.compensate(release(hold.clone()));
        reserve(hold)
    });
    for reserved in parallel(reservations).await {
        reserved?;
    }

    if total_cents > APPROVAL_ABOVE_CENTS {
        enter(Stage::AwaitingApproval);
        approval().await?;
    }

    enter(Stage::Paying);
    let due = Payment {
        reference,
        customer: order.customer.clone(),
        cents: total_cents,
    };
    saga.compensate(refund(due.clone()));
    let payment = charge(due).await?;

    enter(Stage::Paid);
    sleep(Duration::from_secs(order.grace_seconds)).await?;

    // A parcel cannot be called back, so from here on a cancel comes too late.
    enter(Stage::Shipping);
    let tracking = shield(ship(order.clone())).await?;
    Ok(Receipt {
        total_cents,
        payment,
        tracking,
    })
}

async fn approval() -> Result<()> {
    match timeout(APPROVAL_DEADLINE, wait_for_signal("approve")).await?? {
        true => Ok(()),
        false => Err(Error::new("rejected", "the order was not approved")),
    }
}

/// Shows the stage to the `status` query, and lets orders be listed by it.
fn enter(stage: Stage) {
    publish_state(&stage);
    upsert_search_attributes([("stage", stage)]);
}

#[query]
fn status(stage: Stage) -> Stage {
    stage
}

impl Item {
    fn cents(&self) -> u64 {
        u64::from(self.quantity) * u64::from(self.unit_cents)
    }
}

export_app!(fulfil, status, reserve, release, charge, refund, ship);
