//! A wallet that must never pay out more than it holds, written twice. Both pass an ordinary test.
//! `explore` finds the race in the first; see the tests.

#[cfg(test)]
mod tests;

use reprise_sdk::prelude::*;

const LIFETIME: Duration = Duration::from_hours(1);

#[activity]
async fn pay_out(cents: i64) -> Result<()> {
    println!("paid out {cents} cents");
    Ok(())
}

/// Deducts after paying, so a second withdrawal can be validated against money that has gone.
#[workflow]
async fn racy_wallet(balance: i64) -> Result<i64> {
    let open = phase(balance).on_validated_update("withdraw", covers, async |wallet, cents| {
        wallet.go_async();
        pay_out(cents).await?;
        wallet.update_state(|balance| *balance -= cents);
        Ok(())
    });
    Ok(open.timeout(LIFETIME).await?.state)
}

/// Deducts before it lets the next withdrawal in.
#[workflow]
async fn wallet(balance: i64) -> Result<i64> {
    let open = phase(balance).on_validated_update("withdraw", covers, async |wallet, cents| {
        wallet.update_state(|balance| *balance -= cents);
        wallet.go_async();
        pay_out(cents).await
    });
    Ok(open.timeout(LIFETIME).await?.state)
}

fn covers(balance: &i64, cents: &i64) -> Result<()> {
    if !(1..=*balance).contains(cents) {
        bail!("cannot withdraw {cents} cents from {balance}");
    }
    Ok(())
}

export_app!(racy_wallet, wallet, pay_out);
