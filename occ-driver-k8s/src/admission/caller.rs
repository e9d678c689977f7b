//! Telling the API server from anyone else who can reach the webhook's port.
//!
//! An API server shows a client certificate only if its administrator has set that up. So the webhook's URL ends in a
//! random token, which stands nowhere but in the registration.

use std::sync::{PoisonError, RwLock};

use occ_core::model::Digest;
use occ_driver::Error;

use crate::operator::digest_key;

const PREFIX: &str = "caller-";

/// The token that a request must have. Until there is one, every request is turned away.
#[derive(Default)]
pub(super) struct CallerToken(RwLock<Option<String>>);

impl CallerToken {
    /// Takes the token from the registered path, so that all replicas have the same one. If that has none, the present
    /// one stays, or a first one is made.
    pub(super) fn follow(&self, registered_path: Option<&str>) -> Result<String, Error> {
        let mut present = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let token = match (registered_path.and_then(token_in), present.as_deref()) {
            (Some(token), _) | (None, Some(token)) => token.to_owned(),
            (None, None) => format!(
                "{PREFIX}{}",
                Digest::of_bytes(digest_key::random()?).short(32)
            ),
        };
        *present = Some(token.clone());
        Ok(token)
    }

    pub(super) fn admits(&self, path: &str) -> bool {
        let present = self.0.read().unwrap_or_else(PoisonError::into_inner);
        match (token_in(path), present.as_deref()) {
            // The time that comparing two digests takes tells nothing about the token.
            (Some(given), Some(token)) => Digest::of_bytes(given) == Digest::of_bytes(token),
            _ => false,
        }
    }
}

fn token_in(path: &str) -> Option<&str> {
    path.rsplit('/')
        .next()
        .filter(|last| last.starts_with(PREFIX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replica_admits_only_the_registered_token() {
        let (first, second) = (CallerToken::default(), CallerToken::default());
        assert!(!first.admits("/caller-"));
        let path = format!("/validate/{}", first.follow(None).unwrap());
        second.follow(None).unwrap();
        assert!(first.admits(&path) && !second.admits(&path));
        second.follow(Some(&path)).unwrap();
        assert!(second.admits(&path) && !second.admits("/validate"));
    }
}
