//! Secrets that stand in for a token for a while: the console's sign-in links and sessions.
//!
//! They are kept only in the store, so any node on it honours them. Each is filed under a hash that
//! covers the admin token too, so changing that ends them all. A secret begins with its tenant's
//! name, so that checking it reads no other tenant's.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use reprise_core::{Millis, Name, Timestamp};
use reprise_store::Entry;
use serde::{Deserialize, Serialize};

use crate::{Engine, Result, Tenant, Token};

/// Of one kind, in one tenant.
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
        for old in to_clear(store.entries_of(kind, tenant).await?, now) {
            store.delete_entry(kind, tenant, &old).await?;
        }

        let secret = format!("{tenant}.{}", Token::generate_secret());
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
        let Some(tenant) = secret.rsplit_once('.').and_then(|it| it.0.parse().ok()) else {
            return Ok(None);
        };
        self.engine.catch_up().await?;
        let (store, name) = (&self.engine.host.store, self.name(secret));
        let own = store.entries_of(self.kind.filed_as(), &tenant).await?;
        let entry = own.iter().find(|entry| entry.name == name);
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
        let pass = Pass::read(entry, self.engine.now())?;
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
    /// None if it has expired.
    fn read(entry: &Entry, now: Timestamp) -> Option<Self> {
        let pass: Self = serde_json::from_slice(&entry.value).ok()?;
        (pass.expires_at > now).then_some(pass)
    }
}

/// The passes that have expired, and those that must make room for one more. These are the oldest
/// of whichever token has the most, so that no token can sign another out.
fn to_clear(entries: Vec<Entry>, now: Timestamp) -> Vec<Name> {
    let (mut cleared, mut live) = (Vec::new(), 0_usize);
    let mut by_token = BTreeMap::<_, BTreeSet<_>>::new();
    for entry in entries {
        match Pass::read(&entry, now) {
            None => cleared.push(entry.name),
            Some(Pass { token, expires_at }) => {
                let own = by_token.entry(token).or_default();
                own.insert((expires_at, entry.name));
                live += 1;
            }
        }
    }
    for _ in MAX_PASSES_EACH..=live {
        let most = by_token.values_mut().max_by_key(|own| own.len());
        cleared.extend(most.and_then(BTreeSet::pop_first).map(|(_, name)| name));
    }
    cleared
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_expired_go_and_then_the_oldest_of_the_token_that_has_the_most() {
        let now = Timestamp::default();
        let entry = |token: Option<&str>, seconds: u32| {
            let pass = Pass {
                token: token.map(|id| id.parse().unwrap()),
                expires_at: now + Millis::seconds(seconds),
            };
            Entry {
                kind: "session",
                tenant: "shop".parse().unwrap(),
                name: seconds.to_string().parse().unwrap(),
                value: serde_json::to_vec(&pass).unwrap(),
            }
        };
        for (greedy, expected) in [(254, &["0"][..]), (255, &["0", "10"])] {
            let others = [entry(None, 0), entry(None, 1)];
            let many = (10..10 + greedy).map(|seconds| entry(Some("greedy"), seconds));
            let cleared = to_clear(many.chain(others).collect(), now);
            assert_eq!(Vec::from_iter(cleared.iter().map(|it| &**it)), expected);
        }
    }
}
