//! IP addresses and CIDR ranges.

use std::net::IpAddr;

use super::strings::quote;
use super::{Library, Opaque};
use crate::failure::Outcome;
use crate::{Failure, Value};
use Value::{Bool, Int, String as Text};

pub const LIBRARY: Library = Library {
    signatures: "ip/1 isIP/1 ip.isCanonical/1 cidr/1 isCIDR/1 .family/1 .isUnspecified/1 .isLoopback/1 \
        .isLinkLocalMulticast/1 .isLinkLocalUnicast/1 .isGlobalUnicast/1 .containsIP/2 .containsCIDR/2 .ip/1 .masked/1 \
        .prefixLength/1",
    call,
};

/// An address as it was written, host bits included, and a prefix length.
#[derive(Clone, Copy, PartialEq)]
pub struct Cidr(pub IpAddr, pub u32);

fn call(name: &str, arguments: &[Value]) -> Option<Outcome> {
    Some(match (name, arguments) {
        ("ip", [Text(text)]) => parse_ip(text).map(|ip| Opaque::Ip(ip).into()),
        ("isIP", [Text(text)]) => Ok(Bool(parse_ip(text).is_ok())),
        ("ip.isCanonical", [Text(text)]) => parse_ip(text).map(|ip| Bool(ip.to_string() == **text)),
        ("cidr", [Text(text)]) => parse_cidr(text).map(|cidr| Opaque::Cidr(cidr).into()),
        ("isCIDR", [Text(text)]) => Ok(Bool(parse_cidr(text).is_ok())),
        (_, [this]) => Ok(match (name, this.as_opaque()?) {
            (_, Opaque::Ip(ip)) => describe(name, *ip)?,
            (".ip", Opaque::Cidr(cidr)) => Opaque::Ip(cidr.0).into(),
            (".masked", Opaque::Cidr(cidr)) => Opaque::Cidr(Cidr(mask(cidr.0, cidr.1), cidr.1)).into(),
            (".prefixLength", Opaque::Cidr(cidr)) => Int(cidr.1.into()),
            _ => return None,
        }),
        (_, [this, other]) => {
            let Opaque::Cidr(Cidr(network, length)) = *this.as_opaque()? else { return None };
            let inner = match (name, other, other.as_opaque()) {
                (".containsIP", Text(text), _) => parse_ip(text).map(|ip| Cidr(ip, width(ip))),
                (".containsIP", _, Some(Opaque::Ip(ip))) => Ok(Cidr(*ip, width(*ip))),
                (".containsCIDR", Text(text), _) => parse_cidr(text),
                (".containsCIDR", _, Some(Opaque::Cidr(cidr))) => Ok(*cidr),
                _ => return None,
            };
            inner
                .map(|Cidr(ip, inner_length)| Bool(length <= inner_length && mask(ip, length) == mask(network, length)))
        }
        _ => return None,
    })
}

fn describe(question: &str, ip: IpAddr) -> Option<Value> {
    let (is_link_local, is_link_local_multicast, is_broadcast) = match ip {
        IpAddr::V4(ip) => (ip.is_link_local(), ip.octets().starts_with(&[224, 0, 0]), ip.is_broadcast()),
        IpAddr::V6(ip) => (ip.is_unicast_link_local(), ip.segments()[0] & 0xff0f == 0xff02, false),
    };
    Some(Bool(match question {
        ".family" => return Some(Int(if ip.is_ipv4() { 4 } else { 6 })),
        ".isUnspecified" => ip.is_unspecified(),
        ".isLoopback" => ip.is_loopback(),
        ".isLinkLocalMulticast" => is_link_local_multicast,
        ".isLinkLocalUnicast" => is_link_local,
        ".isGlobalUnicast" => {
            !(ip.is_unspecified() || ip.is_loopback() || ip.is_multicast() || is_link_local || is_broadcast)
        }
        _ => return None,
    }))
}

fn width(ip: IpAddr) -> u32 {
    if ip.is_ipv4() { 32 } else { 128 }
}

fn mask(ip: IpAddr, length: u32) -> IpAddr {
    match ip {
        IpAddr::V4(ip) => IpAddr::V4((ip.to_bits() & !u32::MAX.checked_shr(length).unwrap_or(0)).into()),
        IpAddr::V6(ip) => IpAddr::V6((ip.to_bits() & !u128::MAX.checked_shr(length).unwrap_or(0)).into()),
    }
}

fn refuse_mapped(ip: IpAddr, text: &str) -> Outcome<IpAddr> {
    if ip.to_canonical() == ip {
        return Ok(ip);
    }
    Err(Failure::Error(format!("IPv4-mapped IPv6 address {} is not allowed", quote(text))))
}

fn parse_ip(text: &str) -> Outcome<IpAddr> {
    let ip = text.parse().map_err(|_| {
        let text = quote(text);
        Failure::Error(format!(
            "IP Address {text} parse error during conversion from string: ParseAddr({text}): unable to parse IP"
        ))
    });
    refuse_mapped(ip?, text)
}

fn parse_cidr(text: &str) -> Outcome<Cidr> {
    let parsed = text.rsplit_once('/').and_then(|(ip, digits)| {
        let (ip, length): (IpAddr, u32) = (ip.parse().ok()?, digits.parse().ok()?);
        (length <= width(ip) && length.to_string() == digits).then_some((ip, length))
    });
    let (ip, length) = parsed.ok_or_else(|| {
        Failure::Error(format!(
            "network address parse error during conversion from string: {} is not a CIDR",
            quote(text)
        ))
    })?;
    Ok(Cidr(refuse_mapped(ip, text)?, length))
}
