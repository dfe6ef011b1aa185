//! A Reprise app. Try it with `reprise run . hello --input '"Ada"'`.

use reprise_sdk::prelude::*;

/// An activity does the real work. It is retried until it succeeds, and its result is recorded.
#[activity(timeout = "10s")]
async fn greet(name: String) -> Result<String> {
    Ok(format!("Hello, {name}!"))
}

/// A workflow decides what to do. If its host crashes, it carries on from where it was.
#[workflow]
async fn hello(name: Option<String>) -> Result<String> {
    let greeting = greet(name.unwrap_or("world".into())).await?;
    sleep(Duration::from_millis(100)).await?;
    Ok(greeting)
}

export_app!(hello, greet);

/// `cargo test` runs these on the real engine, under a clock that skips every wait.
#[cfg(test)]
mod tests {
    use reprise_test::{Failure, app};

    #[test]
    fn greets_by_name() {
        let test = app().test();
        let run = test.start("hello", "Ada");
        assert_eq!(run.result::<String>().unwrap(), "Hello, Ada!");
    }

    #[test]
    fn outlasts_an_outage() {
        let test = app().test();
        test.mock("greet", |attempt, name: String| match attempt.number {
            ..10 => Err(Failure::new("down", "try again later")),
            _ => Ok(format!("At last, {name}!")),
        });
        let run = test.start("hello", "Ada");
        assert_eq!(run.result::<String>().unwrap(), "At last, Ada!");
    }
}
