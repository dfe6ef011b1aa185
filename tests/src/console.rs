//! The web console over plain HTTP, for what needs no browser.

use reqwest::{Method, RequestBuilder, Url, header, redirect::Policy};

use crate::host::{Answer, Api};

/// Someone at the console, with whatever cookie they were given. They follow no redirect.
#[derive(Clone)]
pub struct Visitor {
    /// The host's URL.
    pub url: String,
    /// The whole `Set-Cookie` header that they were last sent.
    pub cookie: String,
    http: reqwest::Client,
}

impl Visitor {
    /// One who has not signed in.
    pub fn new(api: &Api) -> Self {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let http = http.redirect(Policy::none()).build();
        Self {
            url: api.url.clone(),
            cookie: String::new(),
            http: http.expect("a client can be made"),
        }
    }

    /// One who has signed in with the token of `api`.
    pub async fn signed_in(api: &Api) -> Self {
        let mut visitor = Self::new(api);
        let form = visitor.form("/sign-in", &[("token", &api.token)]);
        assert_eq!(visitor.enter(form).await.status, 303);
        visitor
    }

    /// Sends a request, and keeps the cookie that it sets.
    pub async fn enter(&mut self, request: RequestBuilder) -> Answer {
        let response = request.send().await.expect("the host answers");
        if let Some(cookie) = response.headers().get(header::SET_COOKIE) {
            self.cookie = cookie.to_str().expect("it is text").to_owned();
        }
        Answer {
            status: response.status().as_u16(),
            text: response.text().await.expect("the answer is whole"),
        }
    }

    /// A request that is not sent yet. `path` follows `/console`.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self
            .http
            .request(method, format!("{}/console{path}", self.url));
        let pair = self.cookie.split(';').next().unwrap_or_default();
        request.header(header::COOKIE, pair)
    }

    /// A form with only these fields, not sent yet.
    pub fn form(&self, path: &str, fields: &[(&str, &str)]) -> RequestBuilder {
        let encoded = Url::parse_with_params(&self.url, fields).expect("it is a URL");
        let body = encoded.query().unwrap_or_default().to_owned();
        self.request(Method::POST, path).body(body)
    }

    /// Fetches a page.
    pub async fn get(&self, path: &str) -> Answer {
        let answer = Answer::to(self.request(Method::GET, path)).await;
        answer.expect("the host answers")
    }

    /// Sends a form as one of this session's pages would.
    pub async fn post(&self, path: &str, fields: &[(&str, &str)]) -> Answer {
        let csrf = self.csrf().await;
        let form = self.form(path, &[fields, &[("csrf", &csrf)]].concat());
        Answer::to(form).await.expect("the host answers")
    }

    /// What this session's forms carry. It is empty without one.
    pub async fn csrf(&self) -> String {
        self.get("/usage").await.field("csrf")
    }
}

impl Answer {
    /// Asserts the status, and that the page's text has all of `phrases`.
    #[track_caller]
    pub fn shows(&self, status: u16, phrases: &[&str]) {
        let outside_tags = self
            .text
            .split('<')
            .filter_map(|it| Some(it.split_once('>')?.1));
        let text: String = outside_tags.collect();
        let text = Vec::from_iter(text.split_whitespace()).join(" ");
        assert_eq!(self.status, status, "{text}");
        for phrase in phrases {
            assert!(text.contains(phrase), "{phrase:?} is not in {text:?}");
        }
    }

    /// The value of the page's first field of this name. It is empty if there is none.
    pub fn field(&self, name: &str) -> String {
        let rest = self.text.split_once(&format!(r#"name="{name}" value=""#));
        let value = rest.and_then(|(_, rest)| rest.split('"').next());
        value.unwrap_or_default().to_owned()
    }

    /// The path after `/console` of the page's link with this text, if it leads anywhere.
    pub fn link(&self, text: &str) -> Option<String> {
        let (before, _) = self.text.split_once(&format!(">{text}</a>"))?;
        let (_, address) = before.rsplit_once("<a ")?.1.split_once("href=\"/console")?;
        Some(address.split('"').next()?.replace("&#38;", "&"))
    }
}
