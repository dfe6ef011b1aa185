//! Which addresses are on the public internet, and ranges of those that are not.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    str::FromStr,
};

use ipnet::IpNet;

use super::BadGrant;

/// A range of addresses, such as `10.0.0.0/8`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Network(IpNet);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Class {
    Public,
    Loopback,
    Private,
    LinkLocal,
    Multicast,
    Unspecified,
    Reserved,
}

impl Class {
    pub fn of(address: IpAddr) -> Self {
        match address.to_canonical() {
            IpAddr::V4(address) => Self::of_v4(address),
            IpAddr::V6(address) => Self::of_v6(address),
        }
    }

    fn of_v4(address: Ipv4Addr) -> Self {
        match address.octets() {
            [0, ..] => Self::Unspecified,
            [127, ..] => Self::Loopback,
            [10, ..] | [172, 16..=31, ..] | [192, 168, ..] => Self::Private,
            // Carrier-grade NAT, and the address at which Azure's hosts serve their machines.
            [100, 64..=127, ..] | [168, 63, 129, 16] => Self::Private,
            [169, 254, ..] => Self::LinkLocal,
            [224..=239, ..] | [255, 255, 255, 255] => Self::Multicast,
            [192, 0, 0 | 2, _] | [192, 88, 99, _] | [198, 18..=19, ..] => Self::Reserved,
            [198, 51, 100, _] | [203, 0, 113, _] | [240..=255, ..] => Self::Reserved,
            _ => Self::Public,
        }
    }

    fn of_v6(address: Ipv6Addr) -> Self {
        match address.segments() {
            [0, 0, 0, 0, 0, 0, 0, 0] => Self::Unspecified,
            [0, 0, 0, 0, 0, 0, 0, 1] => Self::Loopback,
            // NAT64 and 6to4 deliver to the IPv4 address that they hold.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                Self::of_v4((u32::from(high) << 16 | u32::from(low)).into())
            }
            [0xfc00..=0xfdff | 0xfec0..=0xfeff, ..] => Self::Private,
            [0xfe80..=0xfebf, ..] => Self::LinkLocal,
            [0xff00..=0xffff, ..] => Self::Multicast,
            // Protocol assignments, Teredo among them, and documentation.
            [0x2001, 0..=0x1ff | 0xdb8, ..] | [0x3fff, 0..=0xfff, ..] => Self::Reserved,
            [0x2000..=0x3fff, ..] => Self::Public,
            _ => Self::Reserved,
        }
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Public => "public",
            Self::Loopback => "loopback",
            Self::Private => "private",
            Self::LinkLocal => "link-local",
            Self::Multicast => "multicast",
            Self::Unspecified => "unspecified",
            Self::Reserved => "reserved",
        })
    }
}

impl Network {
    pub(super) fn contains(&self, address: IpAddr) -> bool {
        self.0.contains(&address)
    }
}

impl From<IpAddr> for Network {
    fn from(address: IpAddr) -> Self {
        Self(address.into())
    }
}

impl FromStr for Network {
    type Err = BadGrant;

    fn from_str(text: &str) -> Result<Self, BadGrant> {
        let bad = |_| BadGrant(format!("{text:?} is not a network, such as \"10.0.0.0/8\""));
        text.parse().map(Self).map_err(bad)
    }
}

reprise_core::serde_as_text!(Network);

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(class: Class, addresses: &str) {
        for address in addresses.split_whitespace() {
            assert_eq!(Class::of(address.parse().unwrap()), class, "{address}");
        }
    }

    #[test]
    fn special_ranges_are_not_public() {
        check(Class::Loopback, "127.0.0.1 127.255.255.255 ::1");
        check(Class::Private, "10.0.0.0 172.16.0.0 172.31.255.255");
        check(Class::Private, "192.168.1.1 100.64.0.0 100.127.255.255");
        check(
            Class::Private,
            "168.63.129.16 fc00::1 fd00:ec2::254 fec0::1",
        );
        check(Class::LinkLocal, "169.254.169.254 fe80::1 febf::1");
        check(Class::Multicast, "224.0.0.1 255.255.255.255 ff02::1");
        check(Class::Unspecified, "0.0.0.0 0.1.2.3 ::");
        check(
            Class::Reserved,
            "192.0.0.192 192.0.2.1 198.19.0.1 240.0.0.1",
        );
        check(Class::Reserved, "2001::1 2001:db8::1 100::1 64:ff9b:1::1");
    }

    #[test]
    fn their_neighbours_are_public() {
        check(Class::Public, "1.0.0.0 9.255.255.255 11.0.0.0 128.0.0.0");
        check(Class::Public, "100.63.255.255 100.128.0.0 172.15.255.255");
        check(Class::Public, "172.32.0.0 169.255.0.0 223.255.255.255");
        check(Class::Public, "2001:200::1 2606:4700::1111");
    }

    #[test]
    fn ipv4_cannot_hide_inside_ipv6() {
        check(Class::Loopback, "::ffff:127.0.0.1 64:ff9b::127.0.0.1");
        check(Class::LinkLocal, "::ffff:169.254.169.254 2002:a9fe:a9fe::");
        check(Class::Private, "64:ff9b::10.0.0.1 2002:c0a8:101::1");
        check(Class::Reserved, "::127.0.0.1 ::ffff:0:127.0.0.1");
        check(Class::Public, "::ffff:8.8.8.8 64:ff9b::8.8.8.8");
    }
}
