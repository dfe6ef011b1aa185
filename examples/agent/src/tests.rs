//! The agent on the real engine, talking to a scripted model on loopback.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::mpsc::{self, Receiver},
    thread,
};

use reprise_test::{Run, Test, app};
use serde_json::{Value, json};

struct Model {
    origin: String,
    requests: Receiver<Value>,
}

impl Model {
    /// Gives these replies in turn. A number is an HTTP status, and anything else a message.
    fn scripted(replies: Vec<Value>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let (sender, requests) = mpsc::channel();
        thread::spawn(move || {
            for reply in replies {
                let (mut stream, _) = listener.accept().unwrap();
                sender.send(read_request(&stream)).unwrap();
                let status = reply.as_u64().unwrap_or(200);
                let body = json!({ "choices": [{ "message": reply }] }).to_string();
                let length = body.len();
                let head =
                    format!("HTTP/1.1 {status} \r\nconnection: close\r\ncontent-length: {length}");
                write!(stream, "{head}\r\n\r\n{body}").unwrap();
            }
        });
        Self { origin, requests }
    }

    fn start<'a>(&self, test: &'a Test) -> Run<'a> {
        let api = format!("{}/v1", self.origin);
        test.start("support", json!({ "question": "Help!", "api": api }))
    }

    /// The tool results in the last request, by the id of their calls.
    fn results(&self) -> Value {
        let request = self.requests.try_iter().last().unwrap();
        let results = request["messages"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|message| {
                let content: Value = serde_json::from_str(message["content"].as_str()?).ok()?;
                Some((message["tool_call_id"].as_str()?, content))
            });
        Value::from_iter(results)
    }
}

fn read_request(stream: &TcpStream) -> Value {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map(Result::unwrap);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    assert_eq!(head[0], "POST /v1/chat/completions HTTP/1.1");
    let length = head
        .iter()
        .find_map(|line| line.strip_prefix("content-length: "));
    serde_json::from_reader(reader.take(length.unwrap().parse().unwrap())).unwrap()
}

fn calling(calls: &[(&str, &str, u64)]) -> Value {
    let calls = calls.iter().map(|(id, name, order)| {
        let function = json!({ "name": name, "arguments": json!({ "order": order }).to_string() });
        json!({ "id": id, "type": "function", "function": function })
    });
    json!({ "role": "assistant", "content": null, "tool_calls": Value::from_iter(calls) })
}

fn saying(text: &str) -> Value {
    json!({ "role": "assistant", "content": text })
}

fn granted(model: &Model) -> Test {
    let test = app().test();
    test.allow_http(&model.origin);
    test
}

#[test]
fn look_ups_go_on_while_a_refund_waits_for_its_approval() {
    let calls = [
        ("a", "find_order", 1001),
        ("b", "refund_order", 1001),
        ("c", "find_order", 1002),
    ];
    let model = Model::scripted(vec![calling(&calls), saying("Refunded.")]);
    let test = granted(&model);
    let run = model.start(&test);

    let interrupts = run.interrupts();
    assert_eq!(
        interrupts[0].prompt,
        json!({ "approve refunds": [r#"{"order":1001}"#] })
    );
    assert_eq!(run.state()["messages"].as_array().unwrap().len(), 3);
    assert_eq!(run.logs(), "");
    assert!(run.answer(&interrupts[0].id, "yes").is_err());
    run.answer(&interrupts[0].id, true).unwrap();

    let result: Value = run.result().unwrap();
    assert_eq!(result, json!({ "answer": "Refunded.", "approved": true }));
    let results = model.results();
    assert_eq!(
        [&results["a"]["item"], &results["c"]["item"]],
        ["teapot", "kettle"]
    );
    assert_eq!(results["b"], json!({ "refunded_cents": 2400 }));
    assert_eq!(run.logs().matches("refunding order 1001").count(), 1);
}

#[test]
fn the_model_is_told_of_a_declined_refund_and_of_its_own_mistakes() {
    let calls = [
        ("a", "refund_order", 1002),
        ("b", "find_order", 7),
        ("c", "dance", 1),
    ];
    let model = Model::scripted(vec![calling(&calls), saying("Sorry.")]);
    let test = granted(&model);
    let run = model.start(&test);
    run.answer("refund-1", false).unwrap();

    assert_eq!(run.result::<Value>().unwrap()["answer"], "Sorry.");
    let expected = json!({
        "a": { "error": "a person declined the refund" },
        "b": { "error": "there is no order 7" },
        "c": { "error": "there is no tool `dance`" },
    });
    assert_eq!(model.results(), expected);
    assert_eq!(run.logs(), "");
}

#[test]
fn a_rate_limit_is_waited_out() {
    let model = Model::scripted(vec![json!(429), json!(503), saying("Hello.")]);
    let test = granted(&model);
    assert_eq!(
        model.start(&test).result::<Value>().unwrap()["answer"],
        "Hello."
    );
    assert_eq!(test.attempts("think").len(), 3);
}

#[test]
fn without_a_grant_the_model_is_never_reached() {
    let (model, test) = (Model::scripted(vec![saying("Hello.")]), app().test());
    assert_eq!(
        model.start(&test).result::<Value>().unwrap_err().kind,
        "denied"
    );
    assert!(model.requests.try_recv().is_err());
}
