//! Tells public addresses from those of this machine, its networks and its cloud provider.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

const SPECIAL_V4: &[([u8; 4], u32, &str)] = &[
    ([0, 0, 0, 0], 8, "local"),
    ([10, 0, 0, 0], 8, "private"),
    ([100, 64, 0, 0], 10, "carrier-grade NAT"),
    ([127, 0, 0, 0], 8, "loopback"),
    // Azure's platform services, on an address that looks public.
    ([168, 63, 129, 16], 32, "cloud platform"),
    ([169, 254, 0, 0], 16, "link-local"),
    ([172, 16, 0, 0], 12, "private"),
    ([192, 0, 0, 0], 24, "reserved"),
    ([192, 0, 2, 0], 24, "reserved"),
    ([192, 88, 99, 0], 24, "reserved"),
    ([192, 168, 0, 0], 16, "private"),
    ([198, 18, 0, 0], 15, "reserved"),
    ([198, 51, 100, 0], 24, "reserved"),
    ([203, 0, 113, 0], 24, "reserved"),
    ([224, 0, 0, 0], 4, "multicast"),
    ([240, 0, 0, 0], 4, "reserved"),
];

/// The kind of address that this is, unless it is an ordinary public one.
pub fn special_kind(address: IpAddr) -> Option<&'static str> {
    match address {
        IpAddr::V4(address) => special_v4(address),
        IpAddr::V6(address) => special_v6(address),
    }
}

/// Whether a person may allow an address that is not public: one of another machine in a private network.
pub fn is_private_network(address: IpAddr) -> bool {
    let is_neighbour = matches!(special_kind(address), Some("private" | "carrier-grade NAT" | "reserved"));
    // Only this machine's own addresses can be bound.
    is_neighbour && !is_cloud_metadata(address) && std::net::UdpSocket::bind((address, 0)).is_err()
}

/// Those that lie outside the link-local range: Alibaba's, Oracle's, Amazon's and Google's.
fn is_cloud_metadata(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => matches!(address.octets(), [100, 100, 100, 200] | [192, 0, 0, _]),
        IpAddr::V6(address) => match address.segments() {
            [0xfd00, 0xec2 | 0xc1, ..] | [0xfd20, 0xce, ..] => true,
            // Anything but a unique local address may be another spelling of one.
            [first, ..] => !(0xfc00..=0xfdff).contains(&first),
        },
    }
}

/// The addresses of a name that this machine knows without asking any other, given the text of `/etc/hosts`.
pub fn known_locally(name: &str, hosts: &str) -> Vec<IpAddr> {
    if name == "localhost" || name.ends_with(".localhost") {
        return vec![Ipv4Addr::LOCALHOST.into()];
    }
    let address_in = |line: &str| {
        let mut words = line.split('#').next()?.split_whitespace();
        let address = words.next()?.parse().ok()?;
        words.any(|word| word.eq_ignore_ascii_case(name)).then_some(address)
    };
    hosts.lines().filter_map(address_in).collect()
}

fn special_v4(address: Ipv4Addr) -> Option<&'static str> {
    let within =
        |network: [u8; 4], bits: u32| (address.to_bits() ^ u32::from_be_bytes(network)) >> (32 - bits) == 0;
    SPECIAL_V4.iter().find(|(network, bits, _)| within(*network, *bits)).map(|(_, _, kind)| *kind)
}

fn special_v6(address: Ipv6Addr) -> Option<&'static str> {
    match address.segments() {
        [0, 0, 0, 0, 0, 0, 0, 1] => Some("loopback"),
        [0, 0, 0, 0, 0, 0xffff, ..] => Some("mapped"),
        // NAT64 is how a network without IPv4 reaches public hosts, so the address within decides.
        [0x64, 0xff9b, 0, 0, 0, 0, ..] => special_v4(Ipv4Addr::from_bits(address.to_bits() as u32)),
        [0xfc00..=0xfdff, ..] => Some("private"),
        [0xfe80..=0xfebf, ..] => Some("link-local"),
        // Teredo and its neighbours, documentation, and 6to4.
        [0x2001, 0..=0x1ff | 0xdb8, ..] | [0x3fff, 0..=0xfff, ..] | [0x2002, ..] => Some("reserved"),
        [0x2000..=0x3fff, ..] => None,
        _ => Some("reserved"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_person_may_allow_a_neighbour_and_nothing_of_this_machine_or_its_cloud() {
        let neighbours = "10.254.253.252 100.64.9.9 172.31.254.253 192.168.254.253 fd12:3456::9";
        let others = "0.0.0.0 127.0.0.1 169.254.0.1 100.100.100.200 192.0.0.192 224.0.0.1 ::1 ::ffff:10.0.0.1 \
            fe80::1 fd00:ec2::254 64:ff9b::10.0.0.1 2002:7f00:1::";
        for (addresses, expected) in [(neighbours, true), (others, false)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_private_network(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    #[test]
    fn local_names_are_known_without_a_lookup() {
        let hosts = "127.0.1.1\tBox box.lan # old\r\n#10.0.0.1 gone\n10.0.0.2 db\nfd00::2 db\n";
        let cases = [("app.localhost", "[127.0.0.1]"), ("box", "[127.0.1.1]"), ("db", "[10.0.0.2, fd00::2]")];
        for (name, expected) in cases.into_iter().chain([("old", "[]"), ("gone", "[]")]) {
            assert_eq!(format!("{:?}", known_locally(name, hosts)), expected, "{name}");
        }
    }

    #[test]
    fn only_public_addresses_pass() {
        let special = "0.0.0.0 0.1.2.3 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 127.9.9.9 169.254.0.1 \
            172.16.0.0 172.31.255.255 192.0.0.8 192.168.1.1 198.19.0.1 203.0.113.1 224.0.0.1 255.255.255.255 \
            :: ::1 ::10.0.0.1 ::ffff:127.0.0.1 ::ffff:11.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 fc00::1 fdff::1 \
            fe80::1 fec0::1 ff02::1 2001::1 2001:db8::1 2002:7f00:1::";
        let public = "9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 172.15.255.255 \
            172.32.0.0 192.169.0.0 198.20.0.0 223.255.255.255 2001:200::1 2a00::1 64:ff9b::11.0.0.1";
        for (addresses, expected) in [(special, true), (public, false)] {
            for address in addresses.split_whitespace() {
                assert_eq!(special_kind(address.parse().unwrap()).is_some(), expected, "{address}");
            }
        }
    }
}
