//! What an operator lets a tenant's activities reach. Nothing here does I/O.

mod network;
mod origin;
mod secret;

use std::{net::IpAddr, path::PathBuf};

use serde::{Deserialize, Serialize};
use url::{Host, Url};

use self::network::Class;
pub use self::{
    network::Network,
    origin::Origin,
    secret::{Binding, Secret},
};

/// What a tenant's activities may reach. The default is nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    /// The origins that they may send requests to.
    pub http: Vec<Origin>,
    /// The addresses that those origins may resolve to, besides public ones.
    pub networks: Vec<Network>,
    /// The directories that they see.
    pub directories: Vec<Directory>,
}

/// A directory of the host, as activities see it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Directory {
    /// Where it is on the host.
    pub path: PathBuf,
    /// Where it is for the guest.
    pub mount: String,
    /// Whether the guest may change what it holds.
    #[serde(default)]
    pub writable: bool,
}

/// Why a grant or a secret cannot be used.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadGrant(String);

/// Why an activity may not do something, and what would let it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Denied(pub(crate) String);

impl Grants {
    /// Whether a request may go to `url`. A host name must then pass [`Self::check_address`].
    pub fn check_url(&self, url: &Url) -> Result<(), Denied> {
        let origin = url.origin().ascii_serialization();
        if !self.http.iter().any(|granted| granted.covers(url)) {
            return Err(Denied(format!(
                "activities may not call {origin}; add \"{origin}\" to the tenant's grants.http"
            )));
        }
        match url.host() {
            Some(Host::Ipv4(address)) if !self.names(url) => self.check_address(address.into()),
            Some(Host::Ipv6(address)) if !self.names(url) => self.check_address(address.into()),
            _ => Ok(()),
        }
    }

    /// Whether a granted origin may be reached at `address`.
    pub fn check_address(&self, address: IpAddr) -> Result<(), Denied> {
        let address = address.to_canonical();
        match Class::of(address) {
            Class::Public => Ok(()),
            class @ (Class::Unspecified | Class::Multicast) => Err(Denied(format!(
                "activities may not connect to the {class} address {address}"
            ))),
            _ if self.networks.iter().any(|it| it.contains(address)) => Ok(()),
            class => Err(Denied(format!(
                "activities may not connect to the {class} address {address}; \
                 add \"{}\" to the tenant's grants.networks",
                Network::from(address)
            ))),
        }
    }

    /// Whether `url`'s origin is listed as it is, rather than by a wildcard.
    pub(crate) fn names(&self, url: &Url) -> bool {
        let mut exact = self.http.iter().filter(|granted| granted.is_exact());
        exact.any(|granted| granted.covers(url))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn grants(grants: serde_json::Value) -> Grants {
        serde_json::from_value(grants).unwrap()
    }

    fn refusal(grants: &Grants, url: &str) -> Option<String> {
        let checked = grants.check_url(&url.parse().unwrap());
        checked.err().map(|denied| denied.0)
    }

    #[test]
    fn a_refusal_names_the_origin_to_grant() {
        let refusal = refusal(&Grants::default(), "https://api.example.com/v1?q").unwrap();
        assert!(refusal.ends_with(r#"add "https://api.example.com" to the tenant's grants.http"#));
    }

    #[test]
    fn a_wildcard_opens_no_private_address_however_it_is_spelt() {
        let grants = grants(json!({"http": ["http://*"]}));
        for host in [
            "127.0.0.1",
            "127.1",
            "0x7f.1",
            "2130706433",
            "[::ffff:127.0.0.1]",
        ] {
            let refusal = refusal(&grants, &format!("http://{host}/")).unwrap();
            assert!(refusal.contains(r#"add "127.0.0.1/32""#), "{refusal}");
        }
        assert_eq!(refusal(&grants, "http://93.184.216.34/"), None);
    }

    #[test]
    fn a_listed_address_is_open_on_its_own_port_only() {
        let grants = grants(json!({"http": ["http://10.0.0.1:8080", "http://*"]}));
        assert_eq!(refusal(&grants, "http://10.0.0.1:8080/"), None);
        assert!(refusal(&grants, "http://10.0.0.1/").is_some());
    }

    #[test]
    fn a_network_opens_its_own_addresses_only() {
        let grants = grants(json!({"networks": ["10.1.0.0/16", "0.0.0.0/8"]}));
        let allows = |address: &str| grants.check_address(address.parse().unwrap()).is_ok();
        assert!(allows("10.1.2.3") && allows("::ffff:10.1.2.3"));
        assert!(!allows("10.2.0.1") && !allows("0.0.0.0"));
    }

    #[test]
    fn an_unknown_key_is_an_error() {
        let parsed = serde_json::from_value::<Grants>(json!({"https": []}));
        assert!(parsed.unwrap_err().to_string().contains("`https`"));
    }
}
