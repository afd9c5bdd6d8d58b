//! Functions on address ranges.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{IpNet, Ipv6Net};

use crate::hcl::value::{EvalError, EvalResult, Value};

/// `cidrsubnets` takes no more at a time.
const MOST_NEW_BITS: i64 = 32;
/// Go takes these addresses for IPv4 ones in some steps, and not in others.
const IPV4_MAPPED: Ipv6Net = Ipv6Net::new_assert(Ipv4Addr::UNSPECIFIED.to_ipv6_mapped(), 96);

fn no_room() -> EvalError {
    EvalError::invalid("the address range has no room for what is asked")
}

/// The range, without the bits of a host.
fn range(prefix: &Value) -> EvalResult<IpNet> {
    let prefix = prefix.text()?;
    // Terraform forgives leading zeros, which ipnet does not.
    let has_leading_zero = || {
        prefix.contains('/')
            && prefix.split(['.', '/']).any(|part| part.len() > 1 && part.starts_with('0'))
    };
    let unknown = || EvalError::unknown("an address range is not one that is evaluated");
    match prefix.parse::<IpNet>() {
        Ok(IpNet::V6(range)) if IPV4_MAPPED.contains(&range.addr()) => Err(unknown()),
        Ok(range) => Ok(range.trunc()),
        Err(_) if has_leading_zero() => Err(unknown()),
        Err(_) => Err(EvalError::invalid("an address range is required")),
    }
}

/// The number of the last address in a part of the range that has `new_bits` more in its prefix.
fn last_offset(range: IpNet, new_bits: u32) -> EvalResult<u128> {
    let host_bits = u32::from(range.max_prefix_len() - range.prefix_len());
    let host_bits = host_bits.checked_sub(new_bits).ok_or_else(no_room)?;
    Ok(u128::MAX.unbounded_shr(u128::BITS - host_bits))
}

fn address_at(range: IpNet, offset: u128) -> EvalResult<IpAddr> {
    if offset > last_offset(range, 0)? {
        return Err(no_room());
    }
    Ok(match range.addr() {
        IpAddr::V4(first) => Ipv4Addr::from(first.to_bits() | offset as u32).into(),
        IpAddr::V6(first) => Ipv6Addr::from(first.to_bits() | offset).into(),
    })
}

fn subnet_at(range: IpNet, offset: u128, new_bits: u32) -> EvalResult {
    let length = u32::from(range.prefix_len()) + new_bits;
    Ok(format!("{}/{length}", address_at(range, offset)?).into())
}

pub(super) fn cidrsubnet(prefix: &Value, new_bits: &Value, number: &Value) -> EvalResult {
    let range = range(prefix)?;
    let negative = |_| EvalError::unknown("cidrsubnet is given a negative number");
    let new_bits = u32::try_from(new_bits.integer()?).map_err(negative)?;
    let number = u128::try_from(number.integer()?).map_err(negative)?;
    let host_bits = last_offset(range, new_bits)?.count_ones();
    if number.unbounded_shr(new_bits) > 0 {
        return Err(no_room());
    }
    subnet_at(range, number.unbounded_shl(host_bits), new_bits)
}

pub(super) fn cidrsubnets(prefix: &Value, sizes: &[Value]) -> EvalResult {
    let range = range(prefix)?;
    if range.addr().is_unspecified() {
        return Err(EvalError::unknown("cidrsubnets is given a range that starts at address 0"));
    }
    let mut free: u128 = 0;
    let mut subnets = Vec::new();
    for new_bits in sizes {
        let new_bits = Some(new_bits.integer()?).filter(|it| (1..=MOST_NEW_BITS).contains(it));
        let new_bits = new_bits.ok_or_else(no_room)? as u32;
        let size = last_offset(range, new_bits)? + 1;
        let start = free.checked_next_multiple_of(size).ok_or_else(no_room)?;
        subnets.push(subnet_at(range, start, new_bits)?);
        free = start + size;
    }
    Ok(Value::list(subnets))
}

/// A negative number counts back from the end.
pub(super) fn cidrhost(prefix: &Value, number: &Value) -> EvalResult {
    let range = range(prefix)?;
    let number = number.integer()?;
    let distance = u128::from(number.unsigned_abs());
    let offset = match number {
        0.. => distance,
        _ => last_offset(range, 0)?.checked_sub(distance - 1).ok_or_else(no_room)?,
    };
    Ok(address_at(range, offset)?.to_canonical().to_string().into())
}

pub(super) fn cidrnetmask(prefix: &Value) -> EvalResult {
    match range(prefix)? {
        IpNet::V4(range) => Ok(range.netmask().to_string().into()),
        IpNet::V6(_) => Err(EvalError::invalid("an IPv6 range has no netmask")),
    }
}

pub(super) fn cidrcontains(outer: &Value, inner: &Value) -> EvalResult {
    let outer = range(outer)?;
    let inner = match inner.text()?.parse::<IpAddr>() {
        Ok(address) => address.to_canonical().into(),
        Err(_) => range(inner)?,
    };
    if outer.max_prefix_len() != inner.max_prefix_len() {
        return Err(EvalError::invalid("cidrcontains is given both IPv4 and IPv6"));
    }
    Ok(outer.contains(&inner).into())
}
