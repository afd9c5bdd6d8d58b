//! Tokens and service discovery, on scripted replies.
