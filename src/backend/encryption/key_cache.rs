//! Keeps the keys that were made last, since each costs a derivation or a call to Cloud KMS.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

use sha2::{Digest, Sha256};

/// Each apply makes a new key, so this is a little more than one for each state of a large fleet.
const CAPACITY: usize = 8192;

pub(super) type Key = Arc<[u8]>;
type KeyId = [u8; 32];

#[derive(Default)]
pub(super) struct KeyCache(Mutex<Keys>);

#[derive(Default)]
struct Keys {
    by_id: HashMap<KeyId, Key>,
    oldest_first: VecDeque<KeyId>,
}

impl KeyCache {
    /// `inputs` are all that the key depends on. Only a digest of them is kept.
    pub(super) async fn get_or_make<E>(
        &self,
        inputs: &[&[u8]],
        make: impl Future<Output = Result<Vec<u8>, E>>,
    ) -> Result<Key, E> {
        let digests: Vec<u8> = inputs.iter().flat_map(Sha256::digest).collect();
        let id: KeyId = Sha256::digest(digests).into();
        let keys = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(key) = keys().by_id.get(&id) {
            return Ok(key.clone());
        }
        let key = Key::from(make.await?);
        keys().insert(id, key.clone());
        Ok(key)
    }
}

impl Keys {
    fn insert(&mut self, id: KeyId, key: Key) {
        if self.by_id.insert(id, key).is_none() {
            self.oldest_first.push_back(id);
        }
        if self.oldest_first.len() > CAPACITY
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.by_id.remove(&oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_oldest_key_makes_room() {
        let cache = KeyCache::default();
        let is_kept = async |number: usize| {
            cache.get_or_make(&[&number.to_be_bytes()], async { Err(()) }).await.is_ok()
        };
        for number in 0..=CAPACITY {
            let make = async { Ok::<_, ()>(vec![1]) };
            cache.get_or_make(&[&number.to_be_bytes()], make).await.unwrap();
        }
        assert!(!is_kept(0).await);
        assert!(is_kept(1).await && is_kept(CAPACITY).await);
    }
}
