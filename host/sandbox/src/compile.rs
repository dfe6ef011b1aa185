//! From a component's bytes to native code, through a cache on disk.

use std::{
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use reprise_core::{Exceeded, Version};
use wasmparser::Parser;
use wasmtime::component::Component;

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
    /// wasmtime cannot start.
    #[error(
        "cannot start the WebAssembly runtime, which reserves terabytes of address space and so \
         does not work under `ulimit -v`: {0}"
    )]
    Runtime(String),
}

impl Sandbox {
    /// The native code of this version, if it was compiled before.
    pub(crate) fn cached(&self, version: &Version) -> Option<Component> {
        // SAFETY: only `compile` writes to the cache, it writes wasmtime's own output, and it
        // renames a whole file into place rather than change one that may be mapped.
        unsafe { Component::deserialize_file(&self.engine, self.cache_path(version)) }.ok()
    }

    /// Compiles a component, or finds it in the cache. It blocks.
    pub(crate) fn compile(&self, version: &Version, bytes: &[u8]) -> Result<Component, LoadError> {
        check_kind(bytes)?;
        let unusable = |error| LoadError::Cache(self.cache.clone(), error);
        let path = self.cache_path(version);
        let _lock = self.lock(&path).map_err(unusable)?;
        if let Some(component) = self.cached(version) {
            return Ok(component);
        }
        let instrumented = instrument::add_state_access(bytes).map_err(invalid)?;
        let code = self.engine.precompile_component(&instrumented);
        self.save(&path, &code.map_err(invalid)?)
            .map_err(unusable)?;
        // SAFETY: as in `cached`.
        unsafe { Component::deserialize_file(&self.engine, path) }.map_err(invalid)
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

    fn save(&self, path: &Path, code: &[u8]) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.cache)?;
        file.write_all(code)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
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
