//! The values of `commit.sql`'s composite types, in PostgreSQL's binary format.

use std::error::Error;

use bytes::{BufMut, BytesMut};
use reprise_core::Timestamp;
use tokio_postgres::types::{IsNull, Kind, ToSql, Type, to_sql_checked};
use uuid::Uuid;

/// Every field of such a value but the first, which is known only once its group is.
#[derive(Debug, Default)]
pub(super) struct Part {
    fields: i32,
    bytes: Vec<u8>,
}

/// A part, and the place of its write in the group.
#[derive(Debug)]
pub(super) struct Placed<'a>(pub i64, pub &'a Part);

impl Part {
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn integer(self, value: impl Into<Option<i64>>) -> Self {
        self.field(&Type::INT8, value.into().map(i64::to_be_bytes))
    }

    pub fn count(self, value: impl Into<Option<u64>>) -> Self {
        self.integer(value.into().map(|count| count as i64))
    }

    pub fn time(self, value: impl Into<Option<Timestamp>>) -> Self {
        self.count(value.into().map(Timestamp::ms))
    }

    pub fn flag(self, value: bool) -> Self {
        self.field(&Type::BOOL, Some([u8::from(value)]))
    }

    pub fn uuid(self, value: impl Into<Option<Uuid>>) -> Self {
        self.field(&Type::UUID, value.into())
    }

    pub fn text(self, value: &str) -> Self {
        self.text_if_any(Some(value))
    }

    pub fn text_if_any(self, value: Option<&str>) -> Self {
        self.field(&Type::TEXT, value)
    }

    pub fn bytes(self, value: impl AsRef<[u8]>) -> Self {
        self.bytes_if_any(Some(value))
    }

    pub fn bytes_if_any(self, value: Option<impl AsRef<[u8]>>) -> Self {
        self.field(&Type::BYTEA, value)
    }

    fn field(mut self, kind: &Type, value: Option<impl AsRef<[u8]>>) -> Self {
        self.fields += 1;
        put_field(&mut self.bytes, kind, value.as_ref().map(AsRef::as_ref));
        self
    }
}

fn put_field(out: &mut impl BufMut, kind: &Type, value: Option<&[u8]>) {
    out.put_u32(kind.oid());
    out.put_i32(value.map_or(-1, |value| value.len() as i32));
    out.put_slice(value.unwrap_or_default());
}

impl ToSql for Placed<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Send + Sync>> {
        let Self(item, part) = self;
        out.put_i32(1 + part.fields);
        put_field(out, &Type::INT8, Some(&item.to_be_bytes()));
        out.put_slice(&part.bytes);
        Ok(IsNull::No)
    }

    fn accepts(kind: &Type) -> bool {
        matches!(kind.kind(), Kind::Composite(_))
    }

    to_sql_checked!();
}
