//! `reprise new`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::Args;
use include_dir::{Dir, DirEntry, include_dir};

use crate::{exit::usage, show};

static TEMPLATE: Dir = include_dir!("$CARGO_MANIFEST_DIR/template");

/// The SDK is not published, so each app gets a copy, laid out as it is in Reprise's own tree.
static VENDORED: [(&str, Dir); 3] = [
    ("wit", include_dir!("$CARGO_MANIFEST_DIR/../../wit")),
    (
        "guest-sdk",
        include_dir!("$CARGO_MANIFEST_DIR/../../guest-sdk"),
    ),
    (
        "host/testing",
        include_dir!("$CARGO_MANIFEST_DIR/../testing"),
    ),
];

#[derive(Args)]
pub struct New {
    /// The folder to create. The app is named after it
    dir: PathBuf,
}

impl New {
    pub fn run(self) -> Result<()> {
        let dir = self.dir.display();
        if self
            .dir
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_some())
        {
            return Err(usage(format!("{dir} is not empty; choose a new folder")));
        }
        let name = crate_name(&self.dir)?;
        // TOML reads a JSON string.
        let program = serde_json::to_string(&std::env::current_exe()?.to_string_lossy())?;
        let fill = |text: &str| {
            text.replace("{{name}}", &name)
                .replace("{{program}}", &program)
        };
        write(&TEMPLATE, &self.dir, &fill)?;
        for (path, files) in &VENDORED {
            write(
                files,
                &self.dir.join("vendor/reprise").join(path),
                &str::to_owned,
            )?;
        }
        show::note(format_args!(
            "created {name}; try it with: reprise run {dir} hello"
        ));
        Ok(())
    }
}

fn crate_name(dir: &Path) -> Result<String> {
    let absolute = std::path::absolute(dir)?;
    let folder = absolute.file_name().unwrap_or_default().to_string_lossy();
    let name = folder.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
    match name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        true => Ok(name),
        false => Err(usage(format!(
            "the app is named after its folder, so that must begin with a letter; {folder:?} does not"
        ))),
    }
}

/// A `.template` ending keeps cargo and git from acting on a file here, and is dropped there.
fn write(files: &Dir, root: &Path, fill: &dyn Fn(&str) -> String) -> Result<()> {
    let folder = root.join(files.path());
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    for entry in files.entries() {
        match entry {
            DirEntry::Dir(inner) => write(inner, root, fill)?,
            DirEntry::File(file) => {
                let mut path = root.join(file.path());
                if path.extension().is_some_and(|ending| ending == "template") {
                    path.set_extension("");
                }
                let text = fill(&String::from_utf8_lossy(file.contents()));
                fs::write(&path, text)
                    .with_context(|| format!("cannot write {}", path.display()))?;
            }
        }
    }
    Ok(())
}
