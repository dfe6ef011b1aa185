//! From a component's bytes to native code, through a cache on disk.

mod checkpoints;
mod worker;

use std::{
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use reprise_core::{Exceeded, Limits, Version};
use tempfile::NamedTempFile;
use wasmparser::{CanonicalFunction, Parser, Payload};
use wasmtime::{Engine, component::Component};

pub(crate) use self::worker::Worker;
pub use self::worker::compile_worker;
use crate::{Sandbox, instrument};

/// Why a component cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// It is not an app that this host can run.
    #[error("{0}")]
    Invalid(String),
    /// It is past a limit.
    #[error(transparent)]
    Limit(#[from] Exceeded),
    /// The cache cannot be used.
    #[error("cannot keep compiled code in {}: {}", .0.display(), .1)]
    Cache(PathBuf, io::Error),
    /// wasmtime or the compiler's process cannot start.
    #[error("{0}")]
    Runtime(String),
}

/// New native code. It enters the cache only if it is kept.
pub(crate) struct Fresh {
    file: NamedTempFile,
    path: PathBuf,
    _lock: Lock,
}

impl Fresh {
    pub fn keep(self) -> Result<(), LoadError> {
        let kept = self.file.persist(&self.path).map(drop);
        kept.map_err(|failed| LoadError::Cache(self.path, failed.error))
    }
}

impl Sandbox {
    /// Removes a version's native code from the cache. An app that is loaded keeps working.
    pub fn discard(&self, version: &Version) {
        // This machine may never have compiled it.
        let _ = fs::remove_file(self.cache_path(version));
    }

    /// The native code of this version, if it was compiled before.
    pub(crate) fn cached(&self, version: &Version) -> Option<Component> {
        // SAFETY: only `compile` writes to the cache, it writes wasmtime's own output, and it
        // renames a whole file into place rather than change one that may be mapped.
        unsafe { Component::deserialize_file(&self.engine, self.cache_path(version)) }.ok()
    }

    /// Compiles a component, or finds it in the cache. It blocks.
    pub(crate) fn compile(
        &self,
        version: &Version,
        bytes: &[u8],
        limits: &Limits,
    ) -> Result<(Component, Option<Fresh>), LoadError> {
        let unusable = |error| LoadError::Cache(self.cache.clone(), error);
        let path = self.cache_path(version);
        let _lock = self.lock(&path).map_err(unusable)?;
        if let Some(component) = self.cached(version) {
            return Ok((component, None));
        }
        let mut file = NamedTempFile::new_in(&self.cache).map_err(unusable)?;
        if let Some(worker) = &self.worker {
            worker.compile(bytes, limits, file.as_file(), &self.cache)?;
        } else {
            let code = translate(&self.engine, bytes)?;
            file.write_all(&code).map_err(unusable)?;
        }
        file.as_file().sync_all().map_err(unusable)?;
        // SAFETY: the file holds wasmtime's own output, and is never written again.
        let component = unsafe { Component::deserialize_file(&self.engine, file.path()) };
        Ok((
            component.map_err(invalid)?,
            Some(Fresh { file, path, _lock }),
        ))
    }

    fn cache_path(&self, version: &Version) -> PathBuf {
        let mut compiler = DefaultHasher::new();
        (
            self.engine.precompile_compatibility_hash(),
            instrument::REVISION,
        )
            .hash(&mut compiler);
        let name = format!("{version}-{:016x}.cwasm", compiler.finish());
        self.cache.join(name)
    }

    /// Keeps other threads and processes from compiling the same component meanwhile.
    fn lock(&self, code: &Path) -> io::Result<Lock> {
        let mut directory = fs::DirBuilder::new();
        directory.recursive(true).mode(0o700).create(&self.cache)?;
        let path = code.with_extension("lock");
        let file = File::create(&path)?;
        file.lock()?;
        Ok(Lock { path, _file: file })
    }
}

struct Lock {
    path: PathBuf,
    _file: File,
}

impl Drop for Lock {
    fn drop(&mut self) {
        // The lock only saves work, so losing a race over its file is harmless.
        let _ = fs::remove_file(&self.path);
    }
}

/// Everything that parses a component's bytes. With a worker, only the worker calls it.
fn translate(engine: &Engine, bytes: &[u8]) -> Result<Vec<u8>, LoadError> {
    check_kind(bytes)?;
    let instrumented = instrument::add_state_access(bytes).map_err(invalid)?;
    if makes_resources(bytes) {
        let rule = "the component defines resources of its own, which an app may not do";
        return Err(LoadError::Invalid(rule.into()));
    }
    let instrumented = checkpoints::add(&instrumented).map_err(|error| invalid(error.into()))?;
    engine.precompile_component(&instrumented).map_err(invalid)
}

/// Their handles would live in a table of the host's, which no limit bounds.
fn makes_resources(bytes: &[u8]) -> bool {
    let is_new = |function| matches!(function, CanonicalFunction::ResourceNew { .. });
    let mut sections = Parser::new(0).parse_all(bytes).flatten();
    sections.any(|section| match section {
        Payload::ComponentCanonicalSection(all) => all.into_iter().flatten().any(is_new),
        _ => false,
    })
}

fn check_kind(bytes: &[u8]) -> Result<(), LoadError> {
    let problem = if Parser::is_component(bytes) {
        return Ok(());
    } else if Parser::is_core_wasm(bytes) {
        "this is a core WebAssembly module, not a component"
    } else {
        "this is not a WebAssembly component"
    };
    Err(LoadError::Invalid(format!(
        "{problem}; build the app with `reprise build`, which targets wasm32-wasip2"
    )))
}

fn invalid(error: wasmtime::Error) -> LoadError {
    LoadError::Invalid(format!("the component is not valid: {error:#}"))
}
