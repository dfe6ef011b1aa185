//! An app as a user names it: a crate's folder, which is built first, or a component's file.

use std::{
    fs,
    io::BufReader,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail};
use cargo_metadata::Message;
use reprise_core::Name;

use crate::exit::usage;

const TARGET: &str = "wasm32-wasip2";

pub struct LocalApp {
    /// The crate's name, or the file's.
    pub name: Name,
    pub component: PathBuf,
}

impl LocalApp {
    pub fn find(path: &Path) -> Result<Self> {
        if path.is_dir() {
            return Self::build(path);
        }
        if !path.exists() {
            let path = path.display();
            return Err(usage(format!(
                "there is no app at {path}: give a crate's folder or a .wasm file"
            )));
        }
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        Ok(Self {
            name: stem.parse().map_err(usage)?,
            component: path.to_owned(),
        })
    }

    pub fn build(folder: &Path) -> Result<Self> {
        let no_crate = |_| {
            usage(format!(
                "{} is not a crate: it has no Cargo.toml",
                folder.display()
            ))
        };
        let manifest = folder.join("Cargo.toml").canonicalize().map_err(no_crate)?;
        let mut cargo = Command::new("cargo")
            .args(["build", "--release", "--lib", "--target", TARGET])
            .args(["--message-format", "json-render-diagnostics"])
            .current_dir(folder)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot run cargo; install Rust from https://rustup.rs")?;
        let mut app = None;
        let messages = BufReader::new(cargo.stdout.take().context("cargo has no output")?);
        for message in Message::parse_stream(messages) {
            if let Message::CompilerArtifact(artifact) = message?
                && artifact.manifest_path == manifest
                && let Some(file) = artifact
                    .filenames
                    .iter()
                    .find(|it| it.extension() == Some("wasm"))
            {
                app = Some(Self {
                    name: package_name(&artifact.package_id.repr).parse()?,
                    component: file.into(),
                });
            }
        }
        if !cargo.wait()?.success() {
            match lacks_target(folder) {
                true => {
                    bail!("the {TARGET} target is missing; add it with: rustup target add {TARGET}")
                }
                false => bail!("{} does not build", folder.display()),
            }
        }
        app.ok_or_else(|| {
            usage(format!(
                "{} builds no component; it needs `crate-type = [\"cdylib\"]` under [lib]",
                manifest.display()
            ))
        })
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        let path = self.component.display();
        fs::read(&self.component).with_context(|| format!("cannot read {path}"))
    }
}

/// A package id is `URL#name@version`, or `URL#version` if the URL ends in the name.
fn package_name(id: &str) -> &str {
    let (url, fragment) = id.rsplit_once('#').unwrap_or((id, ""));
    match fragment.split_once('@') {
        Some((name, _)) => name,
        None => url.rsplit('/').next().unwrap_or(url),
    }
}

fn lacks_target(folder: &Path) -> bool {
    let mut rustc = Command::new("rustc");
    rustc.args(["--print", "target-libdir", "--target", TARGET]);
    rustc.current_dir(folder).output().is_ok_and(|output| {
        let libraries = String::from_utf8_lossy(&output.stdout);
        output.status.success() && !Path::new(libraries.trim()).exists()
    })
}
