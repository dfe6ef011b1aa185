//! The form of any action. It comes back filled in, with the refusal or the answer.

use askama::{Template, filters::HtmlSafe};
use axum::http::StatusCode;
use reprise_core::{Name, Payload};
use serde::{Deserialize, de::DeserializeOwned, de::IntoDeserializer, de::value};

use super::{Trouble, json::Json};
use crate::{
    api::Problem,
    problem::{Result, bad_request},
};

#[derive(Default, Template)]
#[template(path = "widgets/form.html")]
pub struct Form {
    pub title: &'static str,
    pub explanation: &'static str,
    /// Where it is sent.
    pub address: String,
    /// Where to go instead.
    pub back: String,
    pub csrf: String,
    /// New each time that it is shown, so that sending it twice acts once.
    pub key: String,
    pub fields: Vec<Field>,
    pub button: &'static str,
    pub is_dangerous: bool,
    pub refusal: Option<Trouble>,
    pub answer: Option<Json>,
}

#[derive(Default)]
pub struct Field {
    name: &'static str,
    label: &'static str,
    hint: &'static str,
    value: String,
    suggestions: Vec<String>,
    is_required: bool,
    is_json: bool,
}

/// What was typed into a form, or what a link fills in. Each form uses a few.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Typed {
    pub workflow: String,
    pub id: String,
    pub name: String,
    pub input: String,
    /// Plain text, which stands for the input that is that string.
    pub text: Option<String>,
    pub reason: String,
    pub at: String,
    pub version: String,
    key: String,
}

impl Form {
    /// Shows why it was refused, and returns the status to answer with.
    pub fn refuse(&mut self, problem: &Problem) -> StatusCode {
        self.refusal = Some(problem.into());
        problem.status_code()
    }
}

impl HtmlSafe for Form {}

impl Field {
    pub fn required(name: &'static str, label: &'static str, value: &str) -> Self {
        Self {
            is_required: true,
            ..Self::optional(name, label, value, "")
        }
    }

    pub fn optional(
        name: &'static str,
        label: &'static str,
        value: &str,
        hint: &'static str,
    ) -> Self {
        Self {
            name,
            label,
            hint,
            value: value.to_owned(),
            ..Self::default()
        }
    }

    /// It offers these, and starts with the only one if there is no other.
    pub fn suggesting(mut self, values: impl IntoIterator<Item = impl ToString>) -> Self {
        self.suggestions = values.into_iter().map(|it| it.to_string()).collect();
        if let ([only], "") = (&self.suggestions[..], self.value.as_str()) {
            self.value = only.clone();
        }
        self
    }
}

impl Typed {
    pub fn input_field(&self, label: &'static str) -> Field {
        let hint = "JSON. Leave it empty for null.";
        Field {
            is_json: true,
            ..Field::optional("input", label, &self.json(), hint)
        }
    }

    pub fn payload(&self) -> Result<Payload> {
        match self.json().trim() {
            "" => Ok(Payload::null()),
            json => json.parse().map_err(bad_request),
        }
    }

    pub fn key(&self) -> Result<Option<Name>> {
        parse_optional("The form's key", &self.key)
    }

    /// The id of the run that it starts.
    pub fn new_id(&self) -> Result<Option<Name>> {
        Ok(parse_optional("Id", &self.id)?.or(self.key()?))
    }

    fn json(&self) -> String {
        match &self.text {
            // A browser sends every line end as CRLF.
            Some(text) => serde_json::Value::from(text.replace("\r\n", "\n")).to_string(),
            None => self.input.clone(),
        }
    }
}

/// A field's text as a name or the like. The error names the field.
pub fn parse<T: DeserializeOwned>(label: &str, text: &str) -> Result<T> {
    let parsed: std::result::Result<_, value::Error> = T::deserialize(text.into_deserializer());
    parsed.map_err(|error| bad_request(format!("{label}: {error}")))
}

/// The same for a field that may be left empty.
pub fn parse_optional<T: DeserializeOwned>(label: &str, text: &str) -> Result<Option<T>> {
    (!text.is_empty()).then(|| parse(label, text)).transpose()
}
