//! A tenant's secrets: encrypted in the store, and handed to its sandbox account in the clear.

use std::collections::BTreeMap;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use reprise_core::{Name, Timestamp};
use reprise_sandbox::{Binding, Origin, Secret};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, Tenant, entries::Filed};

const MAX_SECRETS: usize = 1000;
const MAX_VALUE_BYTES: usize = 8 << 10;
/// Each of these is added to every request to its origin, and looked for in every response.
const MAX_BOUND_TO_ORIGIN: usize = 4;

/// The key that secrets are encrypted under.
#[derive(Clone)]
pub struct SecretKey(LessSafeKey);

/// All that can be read of a secret.
#[derive(Clone, Debug)]
pub struct SecretInfo {
    /// Its name.
    pub name: Name,
    /// Where it goes.
    pub binding: Binding,
    /// When it was last set.
    pub set_at: Timestamp,
    /// Whether this host's key decrypts it. If not, activities do not get it.
    pub is_usable: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Sealed {
    binding: Binding,
    set_at: Timestamp,
    nonce: [u8; NONCE_LEN],
    ciphertext: String,
}

/// Each secret, with its value if that could be decrypted.
pub(crate) type Vault = BTreeMap<Name, (Sealed, Option<String>)>;

impl SecretKey {
    /// Derives the key from random material, such as a line of a key file.
    pub fn derive(material: &str) -> Self {
        let key = blake3::derive_key("Reprise secrets at rest, format 1", material.as_bytes());
        let key = UnboundKey::new(&CHACHA20_POLY1305, &key).expect("the key has 32 bytes");
        Self(LessSafeKey::new(key))
    }

    /// What tells keys apart, and gives none away.
    pub fn hash(material: &str) -> [u8; 32] {
        blake3::derive_key("Reprise secret key hash, format 1", material.as_bytes())
    }

    fn seal(&self, tenant: &Name, secret: &Secret, set_at: Timestamp) -> Sealed {
        let (nonce, mut bytes) = (rand::random(), secret.value.clone().into_bytes());
        let context = context(tenant, &secret.name, &secret.binding);
        (self.0)
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), context, &mut bytes)
            .expect("a secret is short enough to encrypt");
        Sealed {
            binding: secret.binding.clone(),
            set_at,
            nonce,
            ciphertext: BASE64_STANDARD.encode(bytes),
        }
    }

    fn open(&self, tenant: &Name, name: &Name, sealed: &Sealed) -> Option<String> {
        let mut bytes = BASE64_STANDARD.decode(&sealed.ciphertext).ok()?;
        let nonce = Nonce::assume_unique_for_key(sealed.nonce);
        let context = context(tenant, name, &sealed.binding);
        let value = self.0.open_in_place(nonce, context, &mut bytes).ok()?;
        String::from_utf8(value.to_vec()).ok()
    }
}

fn origin(binding: &Binding) -> Option<&Origin> {
    match binding {
        Binding::Readable => None,
        Binding::Bound { origin, .. } => Some(origin),
    }
}

/// Ties a ciphertext to its place, so that editing the store cannot move or rebind a secret.
fn context(tenant: &Name, name: &Name, binding: &Binding) -> Aad<Vec<u8>> {
    Aad::from(serde_json::to_vec(&(tenant, name, binding)).expect("it has only string keys"))
}

impl Tenant {
    /// Stores a secret, over any of the same name. Attempts that start from now on have it.
    pub async fn set_secret(&self, secret: Secret) -> Result<()> {
        let no_key = || Error::Invalid("this engine was opened without a secret key".into());
        let key = self.host().options.secret_key.as_ref().ok_or_else(no_key)?;
        secret
            .check()
            .map_err(|error| Error::Invalid(error.to_string()))?;
        if secret.value.len() > MAX_VALUE_BYTES {
            return Err(Error::Invalid(format!(
                "a secret has at most {MAX_VALUE_BYTES} bytes"
            )));
        }
        let mut vault = self.0.vault.lock().await;
        if vault.len() >= MAX_SECRETS && !vault.contains_key(&secret.name) {
            let message = format!("a tenant has at most {MAX_SECRETS} secrets; delete some");
            return Err(Error::Conflict(message));
        }
        if let Some(origin) = origin(&secret.binding) {
            let others = vault.iter().filter(|(name, _)| **name != secret.name);
            let sharing =
                others.filter(|(_, (other, _))| self::origin(&other.binding) == Some(origin));
            if sharing.count() >= MAX_BOUND_TO_ORIGIN {
                let message = format!("{origin} has its {MAX_BOUND_TO_ORIGIN} secrets; delete one");
                return Err(Error::Conflict(message));
            }
        }
        let sealed = key.seal(self.name(), &secret, self.host().clock.now());
        self.store()
            .put_entries(vec![sealed.entry(self.name(), &secret.name)])
            .await?;
        vault.insert(secret.name, (sealed, Some(secret.value)));
        self.hand_over(&vault);
        Ok(())
    }

    /// Its secrets, without their values.
    pub async fn secrets(&self) -> Vec<SecretInfo> {
        let vault = self.0.vault.lock().await;
        let described = vault.iter().map(|(name, (sealed, value))| SecretInfo {
            name: name.clone(),
            binding: sealed.binding.clone(),
            set_at: sealed.set_at,
            is_usable: value.is_some(),
        });
        described.collect()
    }

    /// Removes a secret.
    pub async fn delete_secret(&self, name: &Name) -> Result<()> {
        let mut vault = self.0.vault.lock().await;
        if !vault.contains_key(name) {
            return Err(Error::NotFound(format!("there is no secret {name}")));
        }
        self.store()
            .delete_entry(Sealed::KIND, self.name(), name)
            .await?;
        vault.remove(name);
        self.hand_over(&vault);
        Ok(())
    }

    /// Replaces all its secrets by those that are read, while none can be set or deleted here.
    pub(crate) async fn restore_secrets(
        &self,
        stored: impl Future<Output = Result<Vec<(Name, Sealed)>>>,
    ) -> Result<()> {
        let mut vault = self.0.vault.lock().await;
        let stored = stored.await?;
        vault.clear();
        let (tenant, key) = (self.name(), self.host().options.secret_key.as_ref());
        for (name, sealed) in stored {
            let value = key.and_then(|key| key.open(tenant, &name, &sealed));
            if value.is_none() {
                let remedy = "restore the key that it was stored under, or set it again";
                tracing::error!(%tenant, secret = %name, "cannot decrypt a secret; {remedy}");
            }
            vault.insert(name, (sealed, value));
        }
        self.hand_over(&vault);
        Ok(())
    }

    fn hand_over(&self, vault: &Vault) {
        let usable = vault.iter().filter_map(|(name, (sealed, value))| {
            Some(Secret {
                name: name.clone(),
                value: value.clone()?,
                binding: sealed.binding.clone(),
            })
        });
        self.0.account.set_secrets(usable.collect());
    }
}

impl Filed for Sealed {
    const KIND: &str = "secret";
}
