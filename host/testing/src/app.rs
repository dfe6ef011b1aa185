//! The app under test: building it, and replaying histories on it.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use crate::{Explore, Test, host};

/// A built app.
#[derive(Clone, Debug)]
pub struct App {
    pub(crate) component: PathBuf,
    pub(crate) graphs: Option<PathBuf>,
    pub(crate) program: PathBuf,
}

/// Builds the crate that is being tested, once for all of its tests.
#[track_caller]
pub fn app() -> App {
    App::at(env::var_os("CARGO_MANIFEST_DIR").unwrap_or(".".into()))
}

impl App {
    /// Builds the crate in a folder, or takes a `.wasm` file as it is.
    #[track_caller]
    pub fn at(path: impl AsRef<Path>) -> Self {
        static BUILDS: Mutex<BTreeMap<PathBuf, Result<String, String>>> =
            Mutex::new(BTreeMap::new());

        let path = path.as_ref().to_owned();
        let program = env::var_os("REPRISE_BIN").map_or("reprise".into(), PathBuf::from);
        if path.extension().is_some_and(|it| it == "wasm") {
            return Self {
                component: path,
                graphs: None,
                program,
            };
        }
        let mut builds = BUILDS.lock().unwrap_or_else(PoisonError::into_inner);
        let build = || host::reprise(&program, "build", std::slice::from_ref(&path));
        match builds.entry(path.clone()).or_insert_with(build) {
            Ok(printed) => Self {
                component: printed.trim_end().into(),
                graphs: Some(path.join("graphs")).filter(|folder| folder.is_dir()),
                program,
            },
            Err(errors) => panic!("cannot build {}:\n{errors}", path.display()),
        }
    }

    /// Takes the app's graph documents from this folder, instead of the crate's `graphs`.
    pub fn with_graphs(mut self, folder: impl Into<PathBuf>) -> Self {
        self.graphs = Some(folder.into());
        self
    }

    /// Runs the app on this `reprise` program, instead of the one that the environment names.
    pub fn hosted_by(mut self, program: impl Into<PathBuf>) -> Self {
        self.program = program.into();
        self
    }

    /// A host that has this app and no runs, and on which nothing goes wrong by itself.
    #[track_caller]
    pub fn test(&self) -> Test {
        Test::open(self)
    }

    /// Prepares to run one scenario under many seeds.
    pub fn explore(&self) -> Explore {
        Explore::new(self.clone())
    }

    /// Replays a history file, or every `.jsonl` file in a folder, on this code.
    ///
    /// # Panics
    /// With a diff, if the code would do anything else than a history says; or if there are none.
    #[track_caller]
    pub fn replay(&self, histories: impl AsRef<Path>) {
        let histories = histories.as_ref();
        let mut paths = vec![self.component.clone()];
        match fs::read_dir(histories) {
            Ok(entries) => {
                let files = entries.flatten().map(|entry| entry.path());
                paths.extend(files.filter(|file| file.extension().is_some_and(|it| it == "jsonl")));
                paths[1..].sort();
            }
            Err(_) => paths.push(histories.to_owned()),
        }
        assert!(
            paths.len() > 1,
            "{0} has no histories; add one with: reprise history ID > {0}/NAME.jsonl",
            histories.display()
        );
        if let Some(graphs) = &self.graphs {
            paths.extend(["--graphs".into(), graphs.clone()]);
        }
        if let Err(report) = host::reprise(&self.program, "replay", &paths) {
            panic!("{} does not replay:\n{report}", histories.display());
        }
    }
}
