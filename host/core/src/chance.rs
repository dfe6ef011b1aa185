//! A run's randomness: separate streams of one seed.

use rand_chacha::{
    ChaCha12Rng,
    rand_core::{Rng, SeedableRng},
};
use serde::{Deserialize, Serialize};

const STREAMS: usize = 5;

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

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Positions", into = "Positions")]
pub(crate) struct Chance {
    seed: Seed,
    streams: [Option<Box<ChaCha12Rng>>; STREAMS],
}

/// How many words each stream has given.
#[derive(Serialize, Deserialize)]
struct Positions(Seed, [u128; STREAMS]);

impl Chance {
    pub fn new(seed: Seed) -> Self {
        let streams = Default::default();
        Self { seed, streams }
    }

    pub fn fill(&mut self, stream: Stream, bytes: &mut [u8]) {
        self.generator(stream as usize).fill_bytes(bytes);
    }

    fn generator(&mut self, stream: usize) -> &mut ChaCha12Rng {
        self.streams[stream].get_or_insert_with(|| {
            let mut generator = ChaCha12Rng::from_seed(self.seed.0);
            generator.set_stream(stream as u64);
            Box::new(generator)
        })
    }
}

impl From<Chance> for Positions {
    fn from(Chance { seed, streams }: Chance) -> Self {
        Self(seed, streams.map(|it| it.map_or(0, |it| it.get_word_pos())))
    }
}

impl From<Positions> for Chance {
    fn from(Positions(seed, words): Positions) -> Self {
        let mut chance = Self::new(seed);
        for (stream, words) in words.into_iter().enumerate().filter(|(_, it)| *it > 0) {
            chance.generator(stream).set_word_pos(words);
        }
        chance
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
