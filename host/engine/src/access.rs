//! Which tenants exist, and the tokens that act for them.

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
    sync::Arc,
};

use parking_lot::RwLock;
use reprise_core::{Name, Timestamp};
use reprise_store::{Entry, Peers, Store};
use serde::{Deserialize, Serialize};

use crate::{
    Engine, Error, Result, Tenant,
    entries::{self, Filed},
};

const MAX_TENANT_NAME_BYTES: usize = 63;
const MAX_TOKENS_EACH: usize = 1000;

/// Something that a token may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// Publish apps and graphs, promote versions, and set secrets.
    Deploy,
    /// Start runs, and cancel, terminate and retry them.
    Start,
    /// Send signals and updates, and answer interrupts.
    Signal,
    /// Read runs, histories, logs and usage, and make queries.
    Read,
    /// Take and finish external activities.
    Work,
}

/// What is kept of a token: never the token itself.
#[derive(Debug, Serialize, Deserialize)]
pub struct Token {
    /// What it is listed and revoked by.
    pub id: Name,
    /// Whom it acts for.
    pub tenant: Name,
    /// What it may do.
    pub scopes: BTreeSet<Scope>,
    /// When it was made.
    pub created_at: Timestamp,
    hash: String,
}

#[derive(Serialize, Deserialize)]
struct Registration {
    created_at: Timestamp,
}

pub(crate) struct Access {
    tenants: RwLock<BTreeSet<Name>>,
    /// By hash. A token has 256 random bits, so a fast hash is enough.
    tokens: RwLock<HashMap<String, Arc<Token>>>,
    /// Held from a check to the write that depends on it.
    changing: tokio::sync::Mutex<()>,
}

impl Scope {
    /// Every scope. A token that has them all may also manage its tenant's tokens.
    pub const ALL: [Self; 5] = [
        Self::Deploy,
        Self::Start,
        Self::Signal,
        Self::Read,
        Self::Work,
    ];
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Token {
    /// A new secret of the kind that tokens are.
    pub fn generate_secret() -> String {
        format!("rpr_{}", blake3::Hash::from(rand::random::<[u8; 32]>()))
    }
}

impl Engine {
    /// Refuses a name that no tenant can be created under.
    pub fn check_tenant_name(name: &Name) -> Result<()> {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
        if name.len() > MAX_TENANT_NAME_BYTES || !name.chars().all(is_plain) {
            return Err(Error::Invalid(format!(
                "a tenant's name has up to {MAX_TENANT_NAME_BYTES} of a-z, 0-9, `-` and `_`"
            )));
        }
        Ok(())
    }

    /// Creates a tenant, and returns its first token, which has every scope.
    pub async fn create_tenant(&self, name: &Name) -> Result<String> {
        Self::check_tenant_name(name)?;
        let _in_order = self.access.changing.lock().await;
        if self.find_tenant(name).is_some() {
            return Err(Error::Conflict(format!("tenant {name} already exists")));
        }
        let created_at = self.now();
        let registration = Registration { created_at }.entry(name, name);
        let (_, secret) = self
            .issue(name, Scope::ALL.into(), Some(registration))
            .await?;
        self.access.tenants.write().insert(name.clone());
        Ok(secret)
    }

    /// A tenant that was created, or the default one.
    pub fn find_tenant(&self, name: &Name) -> Option<Tenant> {
        let exists = self.access.tenants.read().contains(name);
        exists.then(|| self.tenant(name))
    }

    /// The tenants that [`Engine::find_tenant`] finds, by name.
    pub fn tenants(&self) -> Vec<Tenant> {
        let names = self.access.tenant_names();
        names.iter().map(|name| self.tenant(name)).collect()
    }

    /// Makes a token, and returns it with its secret, which cannot be had again.
    pub async fn create_token(
        &self,
        tenant: &Name,
        scopes: BTreeSet<Scope>,
    ) -> Result<(Arc<Token>, String)> {
        if scopes.is_empty() {
            return Err(Error::Invalid("a token needs at least one scope".into()));
        }
        let _in_order = self.access.changing.lock().await;
        if self.tokens(tenant).len() >= MAX_TOKENS_EACH {
            let message = format!("a tenant has at most {MAX_TOKENS_EACH} tokens; revoke some");
            return Err(Error::Conflict(message));
        }
        self.issue(tenant, scopes, None).await
    }

    /// A tenant's tokens, oldest first.
    pub fn tokens(&self, tenant: &Name) -> Vec<Arc<Token>> {
        let all = self.access.tokens.read();
        let own = all.values().filter(|token| token.tenant == *tenant);
        let mut own: Vec<_> = own.cloned().collect();
        own.sort_by_key(|token| (token.created_at, token.id.clone()));
        own
    }

    /// Makes a token useless from the next request on.
    pub async fn revoke_token(&self, tenant: &Name, id: &Name) -> Result<()> {
        let found = self.tokens(tenant).into_iter().find(|it| it.id == *id);
        let token = found.ok_or_else(|| Error::NotFound(format!("there is no token {id}")))?;
        self.host
            .store
            .delete_entry(Token::KIND, tenant, id)
            .await?;
        self.access.tokens.write().remove(&token.hash);
        Ok(())
    }

    /// The token that has this secret.
    pub fn authenticate(&self, secret: &str) -> Option<Arc<Token>> {
        let hash = blake3::hash(secret.as_bytes()).to_hex();
        self.access.tokens.read().get(hash.as_str()).cloned()
    }

    async fn issue(
        &self,
        tenant: &Name,
        scopes: BTreeSet<Scope>,
        also: Option<Entry>,
    ) -> Result<(Arc<Token>, String)> {
        let secret = Token::generate_secret();
        let hash = blake3::hash(secret.as_bytes()).to_string();
        let token = Arc::new(Token {
            id: hash[..16].parse().expect("hex digits are a name"),
            tenant: tenant.clone(),
            scopes,
            created_at: self.now(),
            hash: hash.clone(),
        });
        let entries = also.into_iter().chain([token.entry(tenant, &token.id)]);
        self.host.store.put_entries(entries.collect()).await?;
        self.access.tokens.write().insert(hash, token.clone());
        Ok((token, secret))
    }
}

impl Access {
    pub fn tenant_names(&self) -> BTreeSet<Name> {
        self.tenants.read().clone()
    }

    pub async fn load(store: &dyn Store) -> Result<Self> {
        let created = entries::load::<Registration>(store).await?.into_iter();
        let tenants = created
            .map(|(name, ..)| name)
            .chain(Engine::DEFAULT_TENANT.parse());
        let tokens = entries::load::<Token>(store).await?.into_iter();
        let tokens = tokens.map(|(.., token)| (token.hash.clone(), Arc::new(token)));
        Ok(Self {
            tenants: RwLock::new(tenants.collect()),
            tokens: RwLock::new(tokens.collect()),
            changing: Default::default(),
        })
    }

    /// Reads again whether a tenant exists, and its tokens.
    pub async fn reload(&self, peers: &Peers, tenant: &Name) -> Result<()> {
        let _in_order = self.changing.lock().await;
        let created = entries::load_own::<Registration>(peers, tenant).await?;
        let own = entries::load_own::<Token>(peers, tenant).await?;
        (self.tenants.write()).extend(created.into_iter().map(|(name, _)| name));
        let mut tokens = self.tokens.write();
        tokens.retain(|_, token| token.tenant != *tenant);
        tokens.extend((own.into_iter()).map(|(_, token)| (token.hash.clone(), Arc::new(token))));
        Ok(())
    }
}

impl Filed for Token {
    const KIND: &str = "token";
}

impl Filed for Registration {
    const KIND: &str = "tenant";
}
