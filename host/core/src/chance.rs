//! A run's randomness: separate streams of one seed.

use rand_chacha::{
    ChaCha12Rng,
    rand_core::{Rng, SeedableRng},
};
use serde::{Deserialize, Serialize};

/// Where all of a run's randomness comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Seed(pub [u8; 32]);

/// A source of randomness. A draw from one never shifts another.
///
/// The numbers are ChaCha stream ids, so histories depend on them.
#[derive(Clone, Copy, Debug)]
pub enum Stream {
    /// The SDK's `random`.
    Random = 0,
    /// The SDK's `uuid4`.
    Uuid = 1,
    /// `wasi:random/random`.
    WasiSecure = 2,
    /// `wasi:random/insecure`.
    WasiInsecure = 3,
    /// `wasi:random/insecure-seed`, which keys hash maps.
    WasiHashSeed = 4,
}

#[derive(Clone, Default)]
pub(crate) struct Chance {
    seed: Seed,
    streams: [Option<Box<ChaCha12Rng>>; 5],
}

impl Chance {
    pub fn new(seed: Seed) -> Self {
        let streams = Default::default();
        Self { seed, streams }
    }

    pub fn fill(&mut self, stream: Stream, bytes: &mut [u8]) {
        let generator = self.streams[stream as usize].get_or_insert_with(|| {
            let mut generator = ChaCha12Rng::from_seed(self.seed.0);
            generator.set_stream(stream as u64);
            Box::new(generator)
        });
        generator.fill_bytes(bytes);
    }
}

impl TryFrom<String> for Seed {
    type Error = &'static str;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        let bytes = blake3::Hash::from_hex(hex).map_err(|_| "a seed is 64 hex digits")?;
        Ok(Self(bytes.into()))
    }
}

impl From<Seed> for String {
    fn from(seed: Seed) -> Self {
        blake3::Hash::from(seed.0).to_hex().as_str().to_owned()
    }
}
