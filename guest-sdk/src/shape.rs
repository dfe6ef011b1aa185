//! Finds out which keys a type reads, by watching what it asks of a deserializer.

use serde::{
    Deserializer,
    de::{DeserializeOwned, Error as _, Visitor, value::Error},
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    Unit,
    Struct(&'static [&'static str]),
    /// A map, a struct with a flattened part, or anything else that may take any key.
    Open,
}

impl Shape {
    pub fn of<T: DeserializeOwned>() -> Self {
        let mut shape = Self::Open;
        // The probe has no value to give, so this always fails.
        drop(T::deserialize(Probe(&mut shape)));
        shape
    }

    pub fn keys(self) -> Option<&'static [&'static str]> {
        match self {
            Self::Unit => Some(&[]),
            Self::Struct(keys) => Some(keys),
            Self::Open => None,
        }
    }
}

struct Probe<'a>(&'a mut Shape);

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(Error::custom("this is only a probe"))
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        *self.0 = Shape::Unit;
        self.deserialize_any(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        *self.0 = Shape::Struct(keys);
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
