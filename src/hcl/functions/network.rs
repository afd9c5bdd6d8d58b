//! Functions on address ranges.

use std::net::{Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use crate::hcl::value::{EvalError, EvalResult, Value};

pub(super) fn cidrsubnet(prefix: &Value, new_bits: &Value, number: &Value) -> EvalResult {
    let prefix = prefix.text()?;
    let Ok(network) = prefix.parse::<IpNet>() else {
        // Terraform forgives leading zeros, which ipnet does not.
        let near_miss = prefix.contains('/')
            && prefix.split(['.', '/']).any(|part| part.len() > 1 && part.starts_with('0'));
        let problem = "cidrsubnet is given no address range";
        return Err(if near_miss {
            EvalError::unknown(problem)
        } else {
            EvalError::invalid(problem)
        });
    };
    let new_bits = new_bits.integer()?;
    let number = number.integer()?;
    let negative = |_| EvalError::unknown("cidrsubnet is given a negative number");
    let new_bits = u32::try_from(new_bits).map_err(negative)?;
    let number = u128::try_from(number).map_err(negative)?;
    let length = u32::from(network.prefix_len()).saturating_add(new_bits);
    let host_bits = u32::from(network.max_prefix_len()).checked_sub(length);
    let Some(host_bits) = host_bits.filter(|_| number.unbounded_shr(new_bits) == 0) else {
        return Err(EvalError::invalid("the range has no room for what cidrsubnet asks"));
    };
    let offset = number.unbounded_shl(host_bits);
    Ok(match network.trunc() {
        IpNet::V4(network) => {
            format!("{}/{length}", Ipv4Addr::from(network.addr().to_bits() | offset as u32))
        }
        IpNet::V6(network) => {
            format!("{}/{length}", Ipv6Addr::from(network.addr().to_bits() | offset))
        }
    }
    .into())
}
