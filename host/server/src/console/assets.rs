//! The files that pages load, all of which are in the binary.

use std::sync::LazyLock;

use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};

use crate::{
    extract::Path,
    problem::{Result, problem},
};

/// Each one's name, type and content.
const ASSETS: [(&str, &str, &str); 3] = [
    (
        "console.css",
        "text/css; charset=utf-8",
        concat!(
            include_str!("../../assets/base.css"),
            include_str!("../../assets/pages.css"),
            include_str!("../../assets/figures.css"),
            include_str!("../../assets/travel.css"),
        ),
    ),
    (
        "console.js",
        "text/javascript; charset=utf-8",
        include_str!("../../assets/console.js"),
    ),
    (
        "icon.svg",
        "image/svg+xml",
        include_str!("../../assets/icon.svg"),
    ),
];

/// Part of each one's address, so that browsers can keep them for good.
pub(super) static EDITION: LazyLock<String> = LazyLock::new(|| {
    let all = ASSETS.map(|(.., content)| content).concat();
    blake3::hash(all.as_bytes()).to_hex()[..12].to_owned()
});

pub(super) async fn serve(Path(name): Path<String>) -> Result<Response> {
    let found = ASSETS.into_iter().find(|asset| asset.0 == name);
    let (_, kind, content) = found.ok_or_else(|| problem(StatusCode::NOT_FOUND, "no such file"))?;
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CACHE_CONTROL, "max-age=31536000, immutable"),
    ];
    Ok((headers, content).into_response())
}
