//! Cuts Temporal's protobuf descriptors down to those that reading an exported history needs.

use std::{collections::BTreeSet, env, error::Error, fs, path::Path};

use prost::Message;
use prost_types::FileDescriptorSet;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let all = fs::read(env::var("DEP_TEMPORALIO_PROTOS_DESCRIPTOR_PATH")?)?;
    let mut set = FileDescriptorSet::decode(&*all)?;
    let mut needed = BTreeSet::from(["temporal/api/history/v1/message.proto".to_owned()]);
    // A file comes after those that it imports.
    for file in set.file.iter_mut().rev() {
        if needed.contains(file.name()) {
            needed.extend(file.dependency.iter().cloned());
            file.source_code_info = None;
        }
    }
    set.file.retain(|file| needed.contains(file.name()));
    let path = Path::new(&env::var("OUT_DIR")?).join("history.descriptors");
    Ok(fs::write(path, set.encode_to_vec())?)
}
