//! The order's activities. They print what they do, where a shop's would call its warehouse, its
//! payment provider and its carrier.
//!
//! An attempt can be repeated, so each of them must be safe to run twice. Undoing a step that
//! never happened must be harmless too.

use reprise_sdk::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Item, Order};

/// Stock that is set aside for one line of an order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Hold {
    pub reference: String,
    pub item: Item,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Payment {
    pub reference: String,
    pub customer: String,
    pub cents: u64,
}

#[activity(attempts = 5, timeout = "10s")]
pub(crate) async fn reserve(hold: Hold) -> Result<()> {
    println!("reserved {} x {}", hold.item.quantity, hold.item.sku);
    Ok(())
}

#[activity]
pub(crate) async fn release(hold: Hold) -> Result<()> {
    println!("released {} x {}", hold.item.quantity, hold.item.sku);
    Ok(())
}

/// This provider is always busy at first, to show a retry.
#[activity(attempts = 5, timeout = "10s", backoff = "500ms")]
pub(crate) async fn charge(payment: Payment) -> Result<String> {
    if activity_info().attempt == 1 {
        return Err(Error::new("busy", "the payment provider is busy"));
    }
    println!("charged {} cents to {}", payment.cents, payment.customer);
    Ok(format!("pay-{}", payment.reference))
}

#[activity]
pub(crate) async fn refund(payment: Payment) -> Result<()> {
    println!("refunded {} cents to {}", payment.cents, payment.customer);
    Ok(())
}

#[activity]
pub(crate) async fn ship(order: Order) -> Result<String> {
    println!("shipped {} lines to {}", order.items.len(), order.customer);
    Ok(format!("parcel-{}", activity_info().key))
}
