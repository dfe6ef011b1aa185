//! The app in `tests/stores`. Each of its runs is stored while it waits for something else.

use reprise_sdk::prelude::*;

#[activity]
async fn sign(note: String) -> Result<String> {
    Ok(format!("{note}, signed {}", secret("signature")?))
}

#[activity(external, timeout = "10m")]
async fn translate(text: String) -> Result<String>;

#[workflow]
async fn letter(to: String) -> Result<String> {
    upsert_search_attributes([("to", &to)]);
    publish_state(&to);
    println!("waiting for a note");
    let note: String = wait_for_signal("note").await?;
    let postscript: String = wait_for_signal("postscript").await?;
    sign(format!("{to}: {note} and {postscript}")).await
}

#[query]
fn addressee(to: String) -> String {
    to
}

#[workflow]
async fn parent(to: String) -> Result<String> {
    letter::child(to).id("child").await
}

#[workflow]
async fn nap(ms: u64) -> Result<u64> {
    sleep(Duration::from_millis(ms)).await?;
    Ok(ms)
}

#[workflow]
async fn outsourced(text: String) -> Result<String> {
    translate(text).await
}

#[node]
async fn ask() -> Result<()> {
    interrupt("answer").answer::<u32>().map(drop)
}

export_app!(
    sign, translate, letter, addressee, parent, nap, outsourced, ask
);
