//! Secrets that stand in for a token for a while: the console's sign-in links and sessions.
//!
//! They are kept only in the store, so any node on it honours them. Each is filed under a hash that
//! covers the admin token too, so changing that ends them all.

use std::sync::Arc;

use reprise_core::{Millis, Name, Timestamp};
use reprise_store::Entry;
use serde::{Deserialize, Serialize};

use crate::{Engine, Result, Tenant, Token};

/// Past this many of one kind, a tenant's oldest make room.
const MAX_PASSES_EACH: usize = 256;

/// What a pass is for.
#[derive(Clone, Copy, Debug)]
pub enum PassKind {
    /// To be exchanged for a session, once.
    Link,
    /// To be shown with each request.
    Session,
}

/// Whom a pass stands for.
#[derive(Clone)]
pub struct Holder {
    /// The tenant that it acts in.
    pub tenant: Tenant,
    /// Its token, or `None` for the admin.
    pub token: Option<Arc<Token>>,
}

/// The passes of one kind.
pub struct Passes<'a> {
    engine: &'a Engine,
    kind: PassKind,
    admin_token: &'a str,
}

#[derive(Serialize, Deserialize)]
struct Pass {
    token: Option<Name>,
    expires_at: Timestamp,
}

impl PassKind {
    /// How long one is good for.
    pub const fn lifetime(self) -> Millis {
        match self {
            Self::Link => Millis::seconds(10 * 60),
            Self::Session => Millis::seconds(12 * 3600),
        }
    }

    fn filed_as(self) -> &'static str {
        match self {
            Self::Link => "link",
            Self::Session => "session",
        }
    }
}

impl Engine {
    /// The passes of one kind that were issued while this was the admin token.
    pub fn passes<'a>(&'a self, kind: PassKind, admin_token: &'a str) -> Passes<'a> {
        Passes {
            engine: self,
            kind,
            admin_token,
        }
    }
}

impl Passes<'_> {
    /// Makes a pass, and returns its secret. It also clears the tenant's old ones away.
    pub async fn issue(&self, holder: &Holder) -> Result<String> {
        let (store, kind) = (&self.engine.host.store, self.kind.filed_as());
        let (tenant, now) = (holder.tenant.name(), self.engine.now());
        let mut own = store.entries(kind).await?;
        own.retain(|entry| entry.tenant == *tenant);
        let expiry = |entry: &Entry| Pass::read(entry).map(|pass| pass.expires_at);
        own.sort_by_cached_key(expiry);
        let expired = own.partition_point(|entry| expiry(entry) <= Some(now));
        let surplus = (own.len() + 1).saturating_sub(MAX_PASSES_EACH);
        for old in &own[..expired.max(surplus)] {
            store.delete_entry(kind, tenant, &old.name).await?;
        }

        let secret = Token::generate_secret();
        let pass = Pass {
            token: holder.token.as_ref().map(|token| token.id.clone()),
            expires_at: now + self.kind.lifetime(),
        };
        let entry = Entry {
            kind,
            tenant: tenant.clone(),
            name: self.name(&secret),
            value: serde_json::to_vec(&pass).expect("a pass has only string keys"),
        };
        store.put_entries(vec![entry]).await?;
        Ok(secret)
    }

    /// Whom a secret stands for, unless it has expired or its token was revoked.
    pub async fn check(&self, secret: &str) -> Result<Option<Holder>> {
        let (store, name) = (&self.engine.host.store, self.name(secret));
        let all = store.entries(self.kind.filed_as()).await?;
        let entry = all.iter().find(|entry| entry.name == name);
        Ok(entry.and_then(|entry| self.holder(entry)))
    }

    /// The same, and it ends the pass. Of callers that race, one gets the holder.
    pub async fn take(&self, secret: &str) -> Result<Option<Holder>> {
        let Some(holder) = self.check(secret).await? else {
            return Ok(None);
        };
        let (store, name) = (&self.engine.host.store, self.name(secret));
        let deleted = store.delete_entry(self.kind.filed_as(), holder.tenant.name(), &name);
        Ok(deleted.await?.then_some(holder))
    }

    fn holder(&self, entry: &Entry) -> Option<Holder> {
        let pass = Pass::read(entry).filter(|pass| pass.expires_at > self.engine.now())?;
        let token = match pass.token {
            None => None,
            Some(id) => {
                let tokens = self.engine.tokens(&entry.tenant);
                Some(tokens.into_iter().find(|token| token.id == id)?)
            }
        };
        let tenant = self.engine.find_tenant(&entry.tenant)?;
        Some(Holder { tenant, token })
    }

    fn name(&self, secret: &str) -> Name {
        let key = blake3::derive_key("reprise console pass 1", self.admin_token.as_bytes());
        let hash = blake3::keyed_hash(&key, secret.as_bytes()).to_hex();
        hash.parse().expect("hex digits are a name")
    }
}

impl Pass {
    fn read(entry: &Entry) -> Option<Self> {
        serde_json::from_slice(&entry.value).ok()
    }
}
