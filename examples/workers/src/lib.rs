//! An app whose activity runs outside the sandbox: in `worker.py`, which polls the host over HTTP,
//! or natively in `examples/embedded`.

use reprise_sdk::prelude::*;

#[activity(external, queue = "text", timeout = "10s")]
async fn count_words(text: String) -> Result<u64>;

#[workflow]
async fn total_words(texts: Vec<String>) -> Result<u64> {
    let counts = parallel(texts.into_iter().map(count_words)).await;
    counts.into_iter().sum()
}

export_app!(total_words, count_words);
