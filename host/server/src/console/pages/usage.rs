//! What the tenant has used, and for the admin what every tenant has.

use askama::Template;
use axum::{extract::State, response::Response};
use bytesize::ByteSize;
use reprise_engine::Tenant;

use crate::{
    Server,
    console::{session::Session, shell::Section, widgets::figures},
};

#[derive(Template)]
#[template(path = "usage.html")]
struct Page {
    own: Row,
    /// None unless the admin is looking.
    all: Vec<Row>,
    csrf: String,
}

struct Row {
    name: String,
    figures: [(&'static str, String); 6],
}

pub async fn page(State(server): State<Server>, session: Session) -> Response {
    let (title, all) = match session.is_admin() {
        true => ("Tenants", server.engine().tenants()),
        false => ("Usage", Vec::new()),
    };
    let page = Page {
        own: Row::new(&session.tenant),
        all: all.iter().map(Row::new).collect(),
        csrf: session.csrf(),
    };
    session.page(Section::Usage, title, page)
}

impl Row {
    fn new(tenant: &Tenant) -> Self {
        let usage = tenant.usage();
        Self {
            name: tenant.name().to_string(),
            figures: [
                ("Open runs", figures::count(usage.open_runs)),
                ("Activations", figures::count(usage.activations)),
                ("Attempts", figures::count(usage.attempts)),
                ("CPU", figures::duration(usage.cpu)),
                ("Stored", ByteSize(usage.stored_bytes).to_string()),
                ("Memory", ByteSize(usage.memory_bytes).to_string()),
            ],
        }
    }
}
